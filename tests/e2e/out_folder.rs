//! `--out` replaces earlier output and nothing else, and trouble on the way is never a pass.

use std::{
    fs,
    io::{self, BufRead, BufReader},
    os::unix::fs::symlink,
    process::{Child, Command, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::support::{Outcome, Sandbox, finish, runs};

const QUICK: &str = "run p.yaml --target sim";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("p.yaml", "steps: [{wait: {acked: 100}}]");
    sandbox
}

fn first_run_folder(sandbox: &Sandbox) -> String {
    let history = sandbox.json("o/report.json")["runs"][0]["history"].as_str().unwrap().to_owned();
    format!("o/{}", history.strip_suffix("/history.jsonl").unwrap())
}

#[test]
fn earlier_output_is_replaced_and_the_users_files_stay() {
    let sandbox = sandbox();
    sandbox.chaos(&format!("{QUICK} --repeat 3 --out o")).exits(0);
    let notes = ["o/notes.txt".to_owned(), format!("{}/notes.txt", first_run_folder(&sandbox))];
    notes.iter().for_each(|name| sandbox.write(name, "mine"));
    sandbox.chaos(&format!("{QUICK} --out o")).exits(0);
    assert_eq!(sandbox.files("o").iter().filter(|file| file.ends_with("history.jsonl")).count(), 1);
    assert!(notes.iter().all(|name| sandbox.read(name) == "mine"));

    sandbox.chaos("run missing.yaml --out o").exits(2);
    sandbox.chaos("audit o").exits(0);
}

#[test]
fn a_report_that_is_the_users_is_never_overwritten() {
    let sandbox = sandbox();
    sandbox.chaos(&format!("{QUICK} --out edited")).exits(0);
    for folder in ["fresh", "edited"] {
        sandbox.write(&format!("{folder}/report.md"), "mine");
        let before = sandbox.files(folder);
        sandbox.chaos(&format!("{QUICK} --out {folder}")).exits(2).says("report.md was not written by chaos");
        assert_eq!((sandbox.files(folder), sandbox.read(&format!("{folder}/report.md"))), (before, "mine".into()));
    }
}

#[test]
fn an_input_in_the_folder_is_never_replaced() {
    let sandbox = sandbox();
    sandbox.chaos(&format!("{QUICK} --repeat 2 --out o")).exits(0);
    sandbox.chaos(&format!("{QUICK} --out other")).exits(0);
    let (run, before) = (first_run_folder(&sandbox), sandbox.read("o/report.json"));
    for command in [format!("audit {run}"), format!("audit {run}/history.jsonl"), "report o other".into()] {
        sandbox.chaos(&format!("{command} --out o")).exits(2).says("is earlier output in --out");
    }
    assert_eq!(sandbox.read("o/report.json"), before);
    sandbox.chaos("audit o --out o").exits(0);
    assert_eq!(runs(&sandbox.json("o/report.json")).len(), 2);
}

#[test]
fn no_link_is_followed_out_of_the_folder() {
    let sandbox = sandbox();
    sandbox.write("elsewhere/history.jsonl", "mine");
    sandbox.chaos(&format!("{QUICK} --out o")).exits(0);
    let run = sandbox.path(&first_run_folder(&sandbox));
    fs::remove_dir_all(&run).unwrap();
    symlink(sandbox.path("elsewhere"), &run).unwrap();
    sandbox.chaos(&format!("{QUICK} --out o")).exits(0);

    for name in ["junit.xml", ".chaos-files"] {
        fs::create_dir(sandbox.path(name)).unwrap();
        symlink(sandbox.path("elsewhere/history.jsonl"), sandbox.path(name).join(name)).unwrap();
        sandbox.chaos(&format!("{QUICK} --out {name}")).exits(2);
    }
    assert_eq!((sandbox.files("elsewhere").len(), sandbox.read("elsewhere/history.jsonl")), (1, "mine".into()));
}

#[test]
fn commands_started_together_get_a_folder_each() {
    let sandbox = sandbox();
    std::thread::scope(|scope| (0..3).for_each(|_| drop(scope.spawn(|| sandbox.chaos(QUICK).exits(0)))));
    assert_eq!(sandbox.files("reports/runs").iter().filter(|file| file.ends_with("/report.json")).count(), 3);
}

/// Starts far more runs than a test waits for, and returns once two have finished.
fn in_mid_matrix(sandbox: &Sandbox, plan: &str) -> Child {
    sandbox.write("long.yaml", plan);
    let mut command = sandbox.command("run long.yaml --target sim --matrix acks=1,all --repeat 10000 --jobs 1 --out o");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(child.stderr.as_mut().unwrap()).lines();
    assert!(progress.any(|line| line.unwrap().starts_with("[2/")));
    child
}

fn signal(child: Child, signal: Signal) -> Outcome {
    kill(Pid::from_raw(child.id() as i32), signal).unwrap();
    child.wait_with_output().unwrap().into()
}

#[test]
fn an_interrupted_command_keeps_its_finished_runs_and_is_no_pass() {
    for stop in [Signal::SIGINT, Signal::SIGTERM] {
        let sandbox = sandbox();
        let child = in_mid_matrix(&sandbox, &sandbox.read("p.yaml"));
        let second = sandbox.chaos(&format!("{QUICK} --out o"));
        signal(child, stop).exits(3).says("chaos was interrupted");
        second.exits(2).says("another chaos is writing to o");
        let report = sandbox.json("o/report.json");
        assert!(runs(&report).len() >= 2 && runs(&report).iter().all(|run| run["verdict"] == "pass"));
        assert_eq!(report["verdict"], "inconclusive");
        sandbox.chaos("report o").exits(3);
        sandbox.chaos("audit o").exits(3);
    }
}

#[test]
fn a_loss_that_an_unplayed_repeat_might_have_shown_fails_nobody() {
    let sandbox = sandbox();
    let child = in_mid_matrix(&sandbox, "{steps: [{wait: {acked: 100}}], expect: {lost: '>0'}}");
    signal(child, Signal::SIGINT).exits(3);
    sandbox.chaos("audit o").exits(3);
}

#[test]
fn a_search_that_is_killed_leaves_the_earlier_findings() {
    let sandbox = sandbox();
    sandbox.chaos("explore --faults power_loss --seed 1 --schedules 4 --out o").exits(1);
    let before = sandbox.files("o");
    let mut child = sandbox.command("explore --budget 1h --jobs 1 --out o").stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(child.stderr.as_mut().unwrap()).lines();
    assert!(progress.any(|line| line.unwrap().starts_with("Searching")));
    signal(child, Signal::SIGKILL);
    assert_eq!(sandbox.files("o"), before);
}

#[test]
fn a_closed_pipe_is_no_pass_and_the_reports_are_saved() {
    let sandbox = sandbox();
    let closed = || io::pipe().unwrap().1;
    let run = |command: &mut Command| Outcome::from(command.output().unwrap());
    run(sandbox.command(&format!("{QUICK} --out o")).stdout(closed())).exits(3).says("cannot write to stdout");
    assert_eq!(sandbox.json("o/report.json")["verdict"], "pass");
    run(sandbox.command(&format!("{QUICK} --trace")).stdout(closed())).exits(3).says("cannot write to stdout");
    run(sandbox.command("plans").stdout(closed()).stderr(closed())).exits(3);
    run(sandbox.command(QUICK).stderr(closed())).exits(0);
}

#[test]
fn a_folder_that_takes_no_more_is_no_pass() {
    let sandbox = sandbox();
    sandbox.chaos(&format!("{QUICK} --out o")).exits(0);
    sandbox.under_limit("-f 2", &format!("{QUICK} --out o")).exits(3).says("File too large");
    let stale = fs::read_to_string(sandbox.path("o/report.json")).unwrap_or_default();
    assert!(!stale.contains(r#""verdict": "pass""#), "{stale}");
    sandbox.chaos(&format!("{QUICK} --out p.yaml/o")).exits(2).says("cannot write to p.yaml/o");
}

#[test]
fn a_disk_that_fills_up_still_gets_a_report_of_the_finished_runs() {
    let sandbox = sandbox();
    sandbox.write("small/.keep", "");
    let with_small_disk = |script: &str| {
        let mut shell = Command::new("unshare");
        shell.args(["--map-root-user", "--mount", "sh", "-c"]).current_dir(sandbox.path("."));
        shell.arg(format!("mount -t tmpfs -o size=400k small small && {script}")).arg(env!("CARGO_BIN_EXE_chaos"));
        shell
    };
    if !with_small_disk("true").output().is_ok_and(|output| output.status.success()) {
        return eprintln!("skipped: this system lets no user mount a small disk");
    }
    let script = format!(r#"{{ "$0" {QUICK} --repeat 500 --out small; code=$?; cp -R small o; exit $code; }}"#);
    finish(with_small_disk(&script)).exits(3).says("No space left on device");
    let report = sandbox.json("o/report.json");
    assert!(report["verdict"] == "inconclusive" && !runs(&report).is_empty(), "{report:#}");
    sandbox.chaos("audit o").exits(3).says("without an anomaly");
}

#[test]
fn a_low_limit_on_open_files_is_raised_or_else_named() {
    let sandbox = sandbox();
    sandbox.under_limit("-S -n 5", QUICK).exits(0);
    let starved = sandbox.under_limit("-n 5", QUICK).says("Too many open files");
    assert!(matches!(starved.code, Some(2 | 3)), "{starved:#?}");
}

#[test]
fn the_limit_on_open_files_that_chaos_asks_for_is_enough() {
    let sandbox = sandbox();
    sandbox.write("cut.yaml", "steps: [{cut: {from: b1, to: b2}}, heal, {wait: {acked: 100}}]");
    for plan in ["p.yaml", "cut.yaml"] {
        let command = format!("run {plan} --repeat 2 --jobs 2");
        let refusal = sandbox.under_limit("-n 32", &command).exits(2).says("raise `ulimit -n`").stderr;
        let needed = refusal.split_once("may need ").unwrap().1.split(',').next().unwrap();
        sandbox.under_limit(&format!("-n {needed}"), &command).exits(0);
    }
}
