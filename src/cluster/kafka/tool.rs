//! Runs the programs that set Kafka up, and tells why one failed.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use anyhow::{Result, ensure};

use crate::cluster::group::Group;

/// Runs a program to its end, showing `watch` each line that it prints. It dies with chaos.
pub fn run(mut command: Command, mut watch: impl FnMut(&str)) -> Result<()> {
    let (output, input) = std::io::pipe()?;
    command.stdin(Stdio::null()).stdout(input.try_clone()?).stderr(input);
    let program = command.get_program().display().to_string();
    let (group, _) = Group::spawn(command)?;
    let mut printed = String::new();
    for line in BufReader::new(output).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        watch(&line);
        printed += &(line + "\n");
    }
    let status = group.wait()?;
    ensure!(status.success(), "{program} failed ({status}):{}", excerpt(&printed));
    Ok(())
}

/// The few lines of a program's output that best say why it failed, each on a line of its own.
pub fn excerpt(output: &str) -> String {
    const LINES: usize = 8;
    let lines: Vec<&str> =
        output.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("\tat ")).collect();
    let first_error = lines.iter().position(|line| line.contains("ERROR"));
    let shown = lines.iter().skip(first_error.unwrap_or(lines.len().saturating_sub(LINES))).take(LINES);
    shown.map(|line| format!("\n  {line:.400}")).collect()
}
