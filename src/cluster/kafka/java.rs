//! Finds Java, and chooses its flags.

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::OnceLock,
};

use anyhow::{Result, anyhow, bail};

/// Kafka 4's brokers need it.
const OLDEST: u32 = 17;

/// The JVMs are small and short-lived, so they trade peak speed for a quick start.
const SMALL_HEAP: &str = "-Xms96m -Xmx512m -Xmn32m -XX:MetaspaceSize=128m";
const QUICK_START: &str = "-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:C1MaxInlineLevel=2 -XX:C1MaxInlineSize=12";
/// What Kafka's own start scripts use.
const USUAL_HEAP: &str = "-Xmx1G -Xms1G";
const USUAL_JIT: &str = "-server -XX:+UseG1GC -XX:MaxGCPauseMillis=20 -XX:InitiatingHeapOccupancyPercent=35 \
                         -XX:+ExplicitGCInvokesConcurrent -XX:MaxInlineLevel=15";
const HEAP_VARIABLE: &str = "KAFKA_HEAP_OPTS";
const JIT_VARIABLE: &str = "KAFKA_JVM_PERFORMANCE_OPTS";

#[derive(Clone, Debug, Hash)]
pub struct Java {
    program: PathBuf,
    /// All that `java -version` says, which tells one build from another.
    banner: String,
}

impl Java {
    pub fn find() -> Result<&'static Java> {
        static FOUND: OnceLock<Result<Java, String>> = OnceLock::new();
        let found = FOUND.get_or_init(|| Java::probe().map_err(|error| format!("{error:#}")));
        found.as_ref().map_err(|error| {
            anyhow!(
                "the kafka target needs Java {OLDEST} or later, but {error}\n\
                 help: install one (on Debian, `apt install default-jre-headless`), or point JAVA_HOME at one"
            )
        })
    }

    fn probe() -> Result<Java> {
        let program = variable("JAVA_HOME").map_or("java".into(), |home| Path::new(&home).join("bin/java"));
        let output = Command::new(&program).arg("-version").stdin(Stdio::null()).output();
        let output = output.map_err(|error| anyhow!("{} cannot be run: {error}", program.display()))?;
        // Options from the environment are echoed there, and may hold secrets.
        let said = String::from_utf8_lossy(&output.stderr);
        let banner: String = said.split_inclusive('\n').filter(|line| !line.contains("Picked up ")).collect();
        match major_version(&banner) {
            Some(OLDEST..) => Ok(Java { program, banner }),
            Some(major) => bail!("{} is Java {major}", program.display()),
            None => bail!("`{} -version` says: {}", program.display(), banner.trim()),
        }
    }

    /// A JVM that writes nothing outside `folder`, even if it is killed or crashes.
    pub fn command(&self, folder: &Path) -> Command {
        let mut command = Command::new(&self.program);
        command.current_dir(folder).stdin(Stdio::null());
        command.args(["-XX:-UsePerfData", "-Djava.io.tmpdir=.", "-XX:+ExitOnOutOfMemoryError"]);
        command.args(["-Djava.net.preferIPv4Stack=true", "-Djava.awt.headless=true", "-Duser.timezone=UTC"]);
        command
    }
}

/// Names the class-data archive in this folder. A JVM that finds none, or one that does not fit, starts without it.
pub fn archive_flag(folder: &Path) -> OsString {
    let mut flag = OsString::from("-XX:SharedArchiveFile=");
    flag.push(folder.join("classes.jsa"));
    flag
}

fn major_version(banner: &str) -> Option<u32> {
    let (_, version) = banner.split_once(" version \"")?;
    version.strip_prefix("1.").unwrap_or(version).split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()
}

pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tuning {
    QuickStart,
    /// Kafka's usual heap, collector and compiler, or the user's own.
    Usual,
}

impl Tuning {
    pub fn choose(at_full_speed: bool) -> Tuning {
        let by_user = variable(HEAP_VARIABLE).or(variable(JIT_VARIABLE)).is_some();
        if at_full_speed || by_user { Tuning::Usual } else { Tuning::QuickStart }
    }

    pub fn flags(self) -> Vec<String> {
        let flags = match self {
            Tuning::QuickStart => [SMALL_HEAP, QUICK_START].map(String::from),
            Tuning::Usual => [(HEAP_VARIABLE, USUAL_HEAP), (JIT_VARIABLE, USUAL_JIT)]
                .map(|(name, usual)| variable(name).unwrap_or(usual.into())),
        };
        flags.iter().flat_map(|flags| flags.split_whitespace()).map(String::from).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_major_version_is_read_from_old_and_new_banners() {
        assert_eq!(major_version("java version \"1.8.0_392\""), Some(8));
        assert_eq!(major_version("Picked up JAVA_TOOL_OPTIONS: -Da=\"1\"\nopenjdk version \"17.0.15\" 2025"), Some(17));
        assert_eq!(major_version("openjdk version \"25-ea\""), Some(25));
        assert_eq!(major_version("Unable to locate a Java Runtime."), None);
    }
}
