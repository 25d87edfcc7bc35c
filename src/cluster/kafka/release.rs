//! A release of Apache Kafka on this machine: one that chaos fetched, or one that the user unpacked.

use std::{
    ffi::OsString,
    fmt, fs,
    hash::{Hash, Hasher},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    str::FromStr,
};

use anyhow::{Context, Result, bail, ensure};

use super::{cache, java::Java, tool};

const OLDEST: Version = Version(4, 0, 0);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(u32, u32, u32);

impl FromStr for Version {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Version> {
        let numbers: Result<Vec<u32>, _> = text.split('.').map(str::parse).collect();
        let Ok(&[major, minor, patch]) = numbers.as_deref() else {
            bail!("{text:?} is not a version of Kafka\nhelp: give all three numbers, as in 4.0.2");
        };
        let version = Version(major, minor, patch);
        ensure!(version >= OLDEST, "Kafka {version} is too old\nhelp: chaos needs {OLDEST} or later");
        Ok(version)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.0, self.1, self.2)
    }
}

#[derive(Clone)]
pub struct Release {
    pub version: Version,
    pub home: PathBuf,
    pub java: &'static Java,
    /// Every jar by name, since a class-data archive fits only the same jars in the same order.
    pub classpath: OsString,
    /// The place in the cache for what is derived from these jars and this Java.
    pub derived: PathBuf,
}

impl Release {
    /// A controller's folder, formatted with this level of eligible leader replicas.
    pub fn formatted(&self, elr: i16) -> PathBuf {
        self.derived.join(format!("controller-elr-{elr}"))
    }

    pub fn archive_folder(&self) -> PathBuf {
        self.derived.join("archive")
    }

    /// The user's release if it has this version, or else the installed one.
    pub fn find(version: Version, users: Option<&Path>) -> Result<Release> {
        Java::find()?;
        let users = users.map(Release::open).transpose()?;
        if let Some(release) = users.as_ref().filter(|release| release.version == version) {
            return Ok(release.clone());
        }
        let home = installed(version)?;
        if home.exists() {
            return Release::open(&home);
        }
        let other_way = match users {
            Some(Release { version, home, .. }) => {
                format!("use {} with `--set kafka.version={version}`", home.display())
            }
            None => "point --kafka-home at an unpacked Apache release".into(),
        };
        bail!("Kafka {version} is not installed\nhelp: run `chaos kafka install {version}`, or {other_way}")
    }

    pub fn open(home: &Path) -> Result<Release> {
        let (version, jars) = contents(home)?;
        let java = Java::find()?;
        let mut key = rustc_hash::FxHasher::default();
        java.hash(&mut key);
        for jar in &jars {
            (jar, jar.metadata()?.modified()?).hash(&mut key);
        }
        let derived = cache::folder()?.join(format!("derived/{version}-{:016x}", key.finish()));
        let classpath = std::env::join_paths(&jars).with_context(|| format!("Java cannot use {}", home.display()))?;
        Ok(Release { version, home: home.to_owned(), java, classpath, derived })
    }

    /// Has Maven fetch Apache's jars, unless they are there already.
    pub fn fetch(version: Version, progress: &dyn Fn(&str)) -> Result<Release> {
        Java::find()?;
        let home = installed(version)?;
        cache::build_once(&home, |built, work| {
            let has_maven = Command::new("mvn").arg("--version").stdin(Stdio::null()).output().is_ok();
            ensure!(
                has_maven,
                "installing Kafka needs Maven, and `mvn` is not on the PATH\nhelp: install it (on Debian, \
                 `apt install maven`), or unpack an Apache release and pass --kafka-home to `chaos run`"
            );
            progress(&format!("fetching Kafka {version} with Maven"));
            fs::write(work.join("pom.xml"), include_str!("pom.xml"))?;
            let mut maven = Command::new("mvn");
            maven.current_dir(work).args(["--batch-mode", &format!("-Dkafka.version={version}")]);
            maven.arg("org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies");
            let mut jars = 0;
            let count_jars = |line: &str| {
                if line.contains("Downloaded from") && line.contains(".jar ") {
                    jars += 1;
                    if jars % 20 == 0 {
                        progress(&format!("downloaded {jars} jars"));
                    }
                }
            };
            tool::run(maven, count_jars).with_context(|| format!("cannot fetch Kafka {version}"))?;
            Ok(fs::rename(work.join("target/dependency"), built.join("libs"))?)
        })?;
        Release::open(&home)
    }

    /// A JVM with Kafka's classes at hand.
    pub fn command(&self, folder: &Path) -> Command {
        let mut command = self.java.command(folder);
        command.env("CLASSPATH", &self.classpath);
        command
    }
}

fn installed(version: Version) -> Result<PathBuf> {
    Ok(cache::folder()?.join(version.to_string()))
}

/// The version of the release in this folder, and its jars.
pub fn contents(home: &Path) -> Result<(Version, Vec<PathBuf>)> {
    let not_a_release = || {
        format!(
            "{} is not a release of Kafka: it has no libs/kafka_2.13-VERSION.jar\n\
             help: point --kafka-home or KAFKA_HOME at an unpacked binary release, or leave both unset",
            home.display()
        )
    };
    let entries = home.join("libs").canonicalize().and_then(fs::read_dir).ok().with_context(not_a_release)?;
    let mut jars = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    jars.retain(|file| file.extension().is_some_and(|extension| extension == "jar"));
    jars.sort();
    let version = jars.iter().find_map(|jar| jar.file_stem()?.to_str()?.strip_prefix("kafka_2.")?.split('-').nth(1));
    Ok((version.with_context(not_a_release)?.parse()?, jars))
}
