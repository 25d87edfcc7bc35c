//! What the command line changes in every plan.
//! From weakest to strongest: the plan, `--settings`, `--matrix`, `--set`.

use std::path::PathBuf;

use indexmap::IndexMap;

use super::{
    Error, Result,
    error::quote,
    settings::{Files, Key},
};

#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// `--strict`. A settings file implies it, whatever this says.
    pub strict: bool,
    /// `--repeat`.
    pub repeat: Option<u32>,
    /// The default of `kafka.version`, if the user has a release of their own.
    pub kafka_version: Option<String>,
    pub(super) set: IndexMap<Key, String>,
    pub(super) matrix: IndexMap<Key, Vec<String>>,
    pub(super) files: Files,
}

impl Overrides {
    /// Takes each `--set KEY=VALUE`, `--matrix KEY=A,B` and `--settings FILE`, and reads the files.
    /// Of two flags of one kind for one key, the later wins.
    pub fn new(set: &[String], matrix: &[String], settings: &[PathBuf]) -> Result<Overrides> {
        let mut overrides = Overrides { files: Files::read(settings)?, ..Overrides::default() };
        for argument in set {
            let read = |(key, value): (Key, &str)| match key.read(value) {
                Err((what, _)) if value.contains(',') => Err((what, "to compare several values, use --matrix".into())),
                value => Ok((key, value?)),
            };
            let (key, value) = split(argument, "acks=all").and_then(read).map_err(at("--set"))?;
            overrides.set.insert(key, value);
        }
        for argument in matrix {
            let read = |(key, values)| Ok((key, axis(key, values)?));
            let (key, values) = split(argument, "acks=1,all").and_then(read).map_err(at("--matrix"))?;
            overrides.matrix.insert(key, values);
        }
        Ok(overrides)
    }

    pub fn remark(&self) -> Option<String> {
        self.files.remark()
    }

    pub fn is_strict(&self) -> bool {
        self.strict || self.has_files()
    }

    pub(super) fn has_files(&self) -> bool {
        !self.files.values.is_empty()
    }
}

/// What is wrong, and the way out.
type Complaint = (String, String);

fn at(flag: &str) -> impl Fn(Complaint) -> Error {
    move |(what, help)| Error::new(flag, what, help)
}

fn split<'a>(argument: &'a str, example: &str) -> Result<(Key, &'a str), Complaint> {
    let complain = || (format!("{} has no `=`", quote(argument)), format!("write it like `{example}`"));
    let (name, value) = argument.split_once('=').ok_or_else(complain)?;
    Ok((Key::find(name.trim())?, value))
}

fn axis(key: Key, written: &str) -> Result<Vec<String>, Complaint> {
    let mut values = indexmap::IndexSet::new();
    for value in written.split(',') {
        if !values.insert(key.read(value)?) {
            return Err((format!("{key} has the value {} twice", quote(value)), "keep one of the two".into()));
        }
    }
    Ok(values.into_iter().collect())
}
