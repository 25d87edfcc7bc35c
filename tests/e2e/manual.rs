//! The README and the pages in `docs/` can be followed: their links lead somewhere, and their commands work.
//!
//! A page's `sh` blocks run as one script, with a command to a line, in a folder of their own.
//! - A block that opens with `sh no-run` is left out. So are `pip` and `cargo`, but for `cargo run --release --`.
//! - A command must exit 0, unless its comment says `exit 1` or the like.
//! - Any other block that opens with a comment such as `# config/a.properties` is saved under that name.
//! - The quick test leaves out commands that mention `kafka` or `explore`, and simulates by default.

use std::{
    env, fs,
    net::TcpListener,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::support::{Outcome, Sandbox};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// Stops at a command that ends wrongly, and leaves no job behind.
const PRELUDE: &str = r#"trap 'kill -KILL $(jobs -p) 2>/dev/null || true' EXIT
curl() { command curl --noproxy '*' --fail-with-body "$@"; }
expect() { [ "$1" = "$2" ] || { echo "exit $1, not $2: $3" >&2; exit 1; }; }
"#;

#[derive(Default)]
struct Page {
    path: PathBuf,
    anchors: Vec<String>,
    links: Vec<String>,
    /// Each block's info string, and its text.
    blocks: Vec<(String, String)>,
}

impl Page {
    fn read(path: &Path) -> Page {
        let mut page = Page { path: path.into(), ..Page::default() };
        let mut text = String::new();
        for event in Parser::new_ext(&fs::read_to_string(path).unwrap(), Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string());
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => {
                    text.retain(|c| c.is_alphanumeric() || " -_".contains(c));
                    page.anchors.push(text.to_lowercase().replace(' ', "-"));
                }
                Event::Start(Tag::CodeBlock(kind)) => {
                    let CodeBlockKind::Fenced(info) = kind else { panic!("{path:?} has a block with no fence") };
                    page.blocks.push((info.to_string(), String::new()));
                    text.clear();
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.last_mut().unwrap().1 = text.clone(),
                Event::Text(piece) | Event::Code(piece) => text += &piece,
                _ => {}
            }
        }
        page
    }

    fn blocks(&self, wanted: &str) -> impl Iterator<Item = &str> {
        self.blocks.iter().filter(move |(info, _)| info == wanted).map(|(_, text)| text.as_str())
    }

    /// Holds what a page takes for granted: a clone's plans and examples, and the reader's settings and logs.
    fn sandbox(&self) -> Sandbox {
        let sandbox = Sandbox::with_fixture("verifiable-logs/clean-failover");
        for folder in ["plans", "examples"] {
            symlink(Path::new(ROOT).join(folder), sandbox.path(folder)).unwrap();
        }
        sandbox.write("server.properties", "default.replication.factor=3\nmin.insync.replicas=2\n");
        sandbox.write("producer.properties", "acks=all\n");
        for (_, text) in self.blocks.iter().filter(|(info, _)| !info.starts_with("sh")) {
            let name = text.lines().next().and_then(|line| line.strip_prefix("# "));
            name.filter(|name| !name.contains(' ')).inspect(|name| sandbox.write(name, text));
        }
        sandbox
    }

    fn commands(&self) -> Vec<String> {
        let all = self.blocks("sh").collect::<String>().replace("\\\n", " ").replace("cargo run --release --", "chaos");
        let is_command = |line: &&str| !line.is_empty() && !["#", "cargo ", "pip "].iter().any(|s| line.starts_with(s));
        all.lines().filter(is_command).map(String::from).collect()
    }

    /// Unlike a timeout of our own, `timeout` also ends what the script started. Returns how many commands it ran.
    fn follow(&self, patience_s: u32, adapt: impl Fn(String) -> Option<String>) -> usize {
        let checked = |command: String| {
            let comment = command.split_once(" # ").map_or("", |(_, comment)| comment).replace("exits ", "exit ");
            let code = comment.split_once("exit ").and_then(|(_, rest)| rest.chars().next()?.to_digit(10));
            format!("{command}\nexpect $? {} {}\n", code.unwrap_or(0), shell_escape::escape((&command).into()))
        };
        let commands: Vec<_> = self.commands().into_iter().filter_map(adapt).map(checked).collect();
        let binaries = Path::new(env!("CARGO_BIN_EXE_chaos")).parent().unwrap();
        let sandbox = self.sandbox();
        let mut shell = Command::new("timeout");
        shell
            .args([&patience_s.to_string(), "bash", "-c", &on_free_ports(format!("{PRELUDE}{}", commands.concat()))])
            .current_dir(sandbox.path("."));
        shell.env("PATH", format!("{}:{}", binaries.display(), env::var("PATH").unwrap()));
        let outcome = Outcome::from(shell.output().unwrap());
        assert_eq!(outcome.code, Some(0), "{}:\n{}\n{}", self.path.display(), outcome.stdout, outcome.stderr);
        commands.len()
    }
}

/// The ports that a page suggests may be another program's on this machine.
fn on_free_ports(script: String) -> String {
    let Some((_, rest)) = script.split_once("--ports ") else { return script };
    let ports = rest.split_whitespace().next().unwrap().split(',');
    let free: Vec<_> = ports.map(|port| (port, TcpListener::bind("127.0.0.1:0").unwrap())).collect();
    let replace = |word: &str| {
        let digits = word.trim_end_matches(|c: char| !c.is_ascii_digit());
        let listener = free.iter().find(|(port, _)| *port == digits).map(|(_, listener)| listener);
        listener.map_or(word.into(), |free| word.replace(digits, &free.local_addr().unwrap().port().to_string()))
    };
    script.split_inclusive(|c: char| !c.is_ascii_digit()).map(replace).collect()
}

fn pages() -> Vec<Page> {
    let folders = [Path::new(ROOT).to_owned(), Path::new(ROOT).join("docs")];
    let paths = folders.iter().flat_map(|folder| fs::read_dir(folder).unwrap()).map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|is| is == "md")).map(|path| Page::read(&path)).collect()
}

#[test]
fn every_relative_link_resolves() {
    let (mut checked, mut broken) = (0, Vec::new());
    for page in pages() {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let path = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            checked += 1;
            if !path.exists() || !anchor.is_empty() && !Page::read(&path).anchors.iter().any(|is| is == anchor) {
                broken.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert!(checked > 0 && broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_quick_commands_work() {
    let quick = |command: String| {
        let words = command.split(" # ").next().unwrap();
        let slow = words.contains("kafka") || words.contains("explore");
        let target = if words.contains("--target") { "" } else { "--target sim " };
        (!slow).then(|| command.replace("chaos run ", &format!("chaos run {target}")))
    };
    assert!(pages().iter().map(|page| page.follow(60, quick)).sum::<usize>() > 10);
}

#[test]
#[ignore = "needs Java and Maven, and takes minutes"]
fn every_command_works_as_written() {
    assert!(pages().iter().map(|page| page.follow(900, Some)).sum::<usize>() > 10);
}

#[test]
fn the_gate_on_the_ci_page_turns_red_as_shown() {
    let page = Page::read(&Path::new(ROOT).join("docs/ci.md"));
    let (sandbox, gate) = (page.sandbox(), page.commands().remove(0));
    sandbox.write("config/producer.properties", sandbox.read("config/producer.properties").replace("all", "1"));
    let outcome = sandbox.chaos(&format!("{} --target sim --seed 1", gate.trim_start_matches("chaos ")));
    outcome.exits(1).says(page.blocks("text").next().unwrap().trim());
}
