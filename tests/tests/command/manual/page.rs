//! What the tests need of a Markdown file.

use std::fs;
use std::mem;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

#[derive(Default)]
pub struct Page {
    /// Its path from the top of the repository.
    pub name: String,
    pub blocks: Vec<Block>,
    /// The code within sentences and tables.
    pub spans: Vec<String>,
    pub links: Vec<String>,
    pub anchors: Vec<String>,
}

/// A fenced block of code.
pub struct Block {
    pub language: String,
    pub text: String,
    /// Whether only comments lie between it and the last block.
    pub follows_block: bool,
    comments: Vec<String>,
}

impl Block {
    /// The values of the comments `<!-- KEY: VALUE -->` before it.
    pub fn marks(&self, key: &str) -> Vec<&str> {
        let pairs = self.comments.iter().filter_map(|comment| comment.split_once(": "));
        pairs.filter(|pair| pair.0 == key).map(|pair| pair.1).collect()
    }
}

impl Page {
    /// Every Markdown file of the repository.
    pub fn all() -> Vec<Self> {
        let files = files(xtask::root(), "md");
        let names = files.iter().map(|file| file.strip_prefix(xtask::root()).unwrap());
        names.map(|name| Self::read(name.to_str().unwrap())).collect()
    }

    pub fn read(name: &str) -> Self {
        Self::parse(name, &fs::read_to_string(xtask::root().join(name)).unwrap())
    }

    pub fn parse(name: &str, markdown: &str) -> Self {
        let mut page = Self { name: name.into(), ..Self::default() };
        let (mut text, mut comments, mut follows_block) = (String::new(), Vec::new(), false);
        let mut language = String::new();
        for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    if let CodeBlockKind::Fenced(name) = kind {
                        language = name.into_string();
                    }
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Text(words) => text += &words,
                Event::Code(code) => {
                    text += &code;
                    page.spans.push(code.into_string());
                }
                Event::Html(line) => {
                    let inside = line.trim().trim_start_matches("<!--").trim_end_matches("-->");
                    comments.push(inside.trim().to_owned());
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.push(Block {
                    language: mem::take(&mut language),
                    text: mem::take(&mut text),
                    follows_block: mem::replace(&mut follows_block, true),
                    comments: mem::take(&mut comments),
                }),
                Event::End(TagEnd::HtmlBlock) => {}
                Event::End(end) => {
                    if matches!(end, TagEnd::Heading(_)) {
                        page.add_anchor(&text);
                    }
                    follows_block = false;
                    comments.clear();
                }
                _ => {}
            }
        }
        page
    }

    /// Names a heading as GitHub does.
    fn add_anchor(&mut self, heading: &str) {
        let mut stem = heading.to_lowercase().replace(' ', "-");
        stem.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
        let mut names = [stem.clone()].into_iter().chain((1..).map(|n| format!("{stem}-{n}")));
        let free = names.find(|name| !self.anchors.contains(name));
        self.anchors.extend(free);
    }

    /// Whether it is the README or a page of the short manual.
    pub fn is_manual(&self) -> bool {
        self.name == "README.md" || Path::new(&self.name).parent() == Some("docs".as_ref())
    }
}

/// The files with an extension in and below `dir`, in order, without hidden and built ones.
pub fn files(dir: &Path, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let (path, name) = (entry.path(), entry.file_name());
        let is_foreign = name.as_encoded_bytes().starts_with(b".")
            || name == "target"
            || ["CACHEDIR.TAG", "pyvenv.cfg"].iter().any(|marker| path.join(marker).exists());
        if entry.file_type().unwrap().is_dir() && !is_foreign {
            found.extend(files(&path, extension));
        } else if path.extension().is_some_and(|found| found == extension) {
            found.push(path);
        }
    }
    found.sort();
    found
}
