//! How wide an output stream is, and whether it takes colour.

use std::env;
use std::io::{self, IsTerminal};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use console::Term;

/// For a terminal that does not say, such as a serial line.
const USUAL_COLUMNS: usize = 80;
/// Room for one figure and a name.
const MIN_COLUMNS: usize = 40;

/// What a text means to the reader. Colour only repeats what the words say.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Heading,
    Warning,
    Bad,
    Good,
}

/// The default is that of a file: no limit and no colour.
#[derive(Clone, Copy, Default)]
pub struct Screen {
    /// `COLUMNS`, or else the terminal's width.
    pub columns: Option<usize>,
    pub has_colour: bool,
}

impl Screen {
    pub fn stdout() -> Self {
        Self::new(io::stdout().is_terminal().then(Term::stdout), AutoStream::choice(&io::stdout()))
    }

    pub fn stderr() -> Self {
        Self::new(io::stderr().is_terminal().then(Term::stderr), AutoStream::choice(&io::stderr()))
    }

    /// clap makes the same choice of colour, from `NO_COLOR`, `CLICOLOR_FORCE`, `CLICOLOR` and `TERM`.
    fn new(terminal: Option<Term>, colour: ColorChoice) -> Self {
        let asked = env::var("COLUMNS").ok().and_then(|it| it.parse().ok()).filter(|&it| it > 0);
        let own = terminal.map(|it| it.size_checked().map_or(USUAL_COLUMNS, |size| size.1.into()));
        let columns = asked.or(own).map(|columns| MIN_COLUMNS.max(columns));
        Self { columns, has_colour: colour != ColorChoice::Never }
    }

    /// The text must have been escaped.
    pub fn paint(self, tone: Tone, text: &str) -> String {
        let style = match tone {
            _ if !self.has_colour => Style::new(),
            Tone::Plain => Style::new(),
            Tone::Heading => Style::new().bold(),
            Tone::Warning => AnsiColor::Yellow.on_default(),
            Tone::Bad => AnsiColor::Red.on_default(),
            Tone::Good => AnsiColor::Green.on_default(),
        };
        format!("{style}{text}{style:#}")
    }

    /// Breaks an escaped text into lines that fit, each of which starts with `indent`.
    pub fn wrap(self, indent: &str, text: &str) -> String {
        let Some(columns) = self.columns else { return format!("{indent}{text}") };
        let options =
            textwrap::Options::new(columns).initial_indent(indent).subsequent_indent(indent);
        textwrap::fill(text, options.word_splitter(textwrap::WordSplitter::NoHyphenation))
    }
}
