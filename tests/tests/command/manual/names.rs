//! What any Markdown file names exists: the targets of its links, and roctap's flags and settings.

use std::collections::BTreeMap;
use std::fs;

use roctap_config::schema::KEYS;
use roctap_tests::{Place, run};
use xtask::root;

use super::page::{Page, files};

#[test]
fn every_link_and_anchor_resolves() {
    let pages = Page::all();
    let broken = Vec::from_iter(pages.iter().flat_map(|page| broken_links(page, &pages)));
    assert!(broken.is_empty(), "{broken:#?}");

    let text = "# `a.b`, c\n[1](#ab-c) [2](#d) [3](README.md#d) ![4](gone.png) [5](README.md)";
    let broken = broken_links(&Page::parse("x", text), &pages);
    assert_eq!(broken, ["x: #d", "x: README.md#d", "x: gone.png"]);
}

fn broken_links(page: &Page, pages: &[Page]) -> Vec<String> {
    let resolves = |link: &str| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let has_anchor = |page: &Page| page.anchors.iter().any(|found| found == anchor);
        if file.is_empty() {
            return has_anchor(page);
        }
        let target = root().join(&page.name).with_file_name(file).canonicalize();
        let Ok(target) = target else { return false };
        let name = target.strip_prefix(root().canonicalize().unwrap()).unwrap();
        anchor.is_empty() || pages.iter().any(|page| *name == *page.name && has_anchor(page))
    };
    let broken = page.links.iter().filter(|link| !link.contains("://") && !resolves(link));
    broken.map(|link| format!("{}: {link}", page.name)).collect()
}

#[test]
fn the_index_lists_every_page() {
    let pages = Page::all();
    let index = pages.iter().find(|page| page.name == "docs/README.md").unwrap();
    let mut unlisted = Vec::from_iter(pages.iter().filter_map(|it| it.name.strip_prefix("docs/")));
    unlisted.retain(|name| !index.links.iter().any(|link| link == name));
    assert_eq!(unlisted, ["README.md"]);
}

#[test]
fn the_pages_that_the_code_names_exist() {
    let mut named = Vec::new();
    for file in files(root(), "rs") {
        let source = fs::read_to_string(file).unwrap();
        let words = source.split(|letter: char| letter.is_whitespace() || "`\"".contains(letter));
        let pages = words.filter(|word| word.starts_with("docs/") && word.ends_with(".md"));
        named.extend(pages.map(String::from));
    }
    assert!(!named.is_empty());
    named.retain(|page| !root().join(page).exists());
    assert!(named.is_empty(), "{named:#?}");
}

#[test]
fn every_flag_exists() {
    let (place, pages) = (Place::new(), Page::all());
    let wrong = Page::parse("x", "`roctap report [--json | --jason] -- a -b` `roctap repot -h`");
    assert_eq!(refused(&place, &[wrong]), ["x: report --jason", "x: repot -h"]);
    let refused = refused(&place, &pages);
    assert!(refused.is_empty(), "{refused:#?}");
}

fn refused(place: &Place, pages: &[Page]) -> Vec<String> {
    let mut uses = BTreeMap::new();
    for page in pages {
        // An indented line goes on with the command above it.
        let blocks = page.blocks.iter().map(|block| block.text.replace("\n  ", " "));
        for code in blocks.chain(page.spans.iter().cloned()) {
            uses.extend(code.lines().flat_map(flags).map(|flag| (flag, &page.name)));
        }
    }
    let is_refused = |(command, flag): &(String, String)| {
        // The parser stops at `--help`, so nothing is carried out.
        let stderr = run(&mut place.roctap(&[command, flag, "--help"])).stderr;
        stderr.contains("unexpected argument") || stderr.contains("unrecognized subcommand")
    };
    let wrong = uses.iter().filter(|(used, _)| is_refused(used));
    wrong.map(|((command, flag), page)| format!("{page}: {command} {flag}")).collect()
}

/// Each subcommand in a line, paired with each of its flags.
fn flags(line: &str) -> Vec<(String, String)> {
    let mut found = Vec::new();
    for rest in line.split("roctap ").skip(1) {
        let mut words = rest.split_whitespace().peekable();
        let Some(command) = words.next_if(|word| word.starts_with(char::is_lowercase)) else {
            continue;
        };
        while let Some(word) = words.next() {
            let is_pipe = word == "|" && words.peek().is_some_and(|next| !next.starts_with('-'));
            if is_pipe || ["--", "[--", "#", "&&", ">"].contains(&word) || command.contains(')') {
                break;
            }
            let mut parts = word.trim_start_matches('[').split(['[', ']', '=', '|', ')', ';']);
            let flag = parts.next().filter(|flag| flag.starts_with('-'));
            found.extend(flag.map(|flag| (command.to_owned(), flag.to_owned())));
        }
    }
    found
}

#[test]
fn every_setting_exists() {
    let tables = Vec::from_iter(KEYS.iter().filter_map(|key| key.name.split_once('.')));
    let mut named = BTreeMap::new();
    for page in Page::all() {
        for code in page.blocks.iter().map(|block| &block.text).chain(&page.spans) {
            let words = code.split([' ', '\n', '=', '\'']).filter(|word| {
                word.split_once('.').is_some_and(|(table, key)| {
                    tables.iter().any(|known| known.0 == table)
                        && !["h", "sql"].contains(&key)
                        && key.chars().all(|letter| letter.is_lowercase() || letter == '_')
                })
            });
            named.extend(words.map(|word| (word.to_owned(), page.name.clone())));
        }
    }
    assert!(named.contains_key("sampler.clock"));
    named.retain(|name, _| !KEYS.iter().any(|key| key.name == name));
    assert!(named.is_empty(), "{named:#?}");
}
