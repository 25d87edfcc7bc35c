//! Finds the plans that a command line names, and reads files as text.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use indexmap::IndexMap;

use super::{
    Error, Plan, Result, builtin,
    error::{closest, quote},
    limits,
};
use crate::text_file;

/// Each argument is a file, a folder of plans, or the name of a built-in plan.
/// Each plan comes once, with the argument that would load it alone.
pub fn load(arguments: &[String]) -> Result<Vec<(String, Plan)>> {
    let mut plans: IndexMap<String, (String, Plan)> = IndexMap::new();
    for argument in arguments {
        for (source, plan) in load_one(argument)? {
            match plans.get(&plan.name) {
                Some((first, other)) if *other != plan => {
                    let what = format!("another plan, from {first}, is also named {}", quote(&plan.name));
                    return Err(Error::new(
                        source,
                        what,
                        "give each plan its own `name`: reports tell them apart by it",
                    ));
                }
                Some(_) => {}
                None => drop(plans.insert(plan.name.clone(), (source, plan))),
            }
        }
    }
    Ok(plans.into_values().collect())
}

fn load_one(argument: &str) -> Result<Vec<(String, Plan)>> {
    let path = Path::new(argument);
    // A folder does not hide a built-in plan, since it may well be the output of that plan's last run.
    if let Some(text) = builtin::text(argument).filter(|_| !path.is_file()) {
        return Ok(vec![(argument.to_owned(), Plan::parse(argument, &text)?)]);
    }
    if matches!(path.try_exists(), Ok(false)) {
        let names = builtin::names();
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let help = match closest(&stem, names.iter().map(String::as_str)) {
            Some(name) => format!("did you mean the built-in plan `{name}`?"),
            None => "check the path, or see `chaos plans` for the built-in plans".to_owned(),
        };
        return Err(Error::new(argument, "no such file, folder or built-in plan", help));
    }
    let files = if path.is_dir() { plans_in(path)? } else { vec![path.to_owned()] };
    let parse = |file: &PathBuf| {
        let source = file.display().to_string();
        Plan::parse(&source, &read_text(file)?).map(|plan| (source, plan))
    };
    files.iter().map(parse).collect()
}

fn plans_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.map_err(|error| unreadable(folder, &error))?;
    let hidden = |file: &Path| file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    files.retain(|file| has_extension(file, &["yaml", "yml"]) && !hidden(file) && !file.is_dir());
    files.sort();
    if files.is_empty() {
        let help = "name a folder that holds .yaml or .yml files; its subfolders are not searched";
        return Err(Error::new(folder.display(), "this folder holds no plan", help));
    }
    Ok(files)
}

pub(super) fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    file.extension().is_some_and(|found| extensions.iter().any(|extension| found.eq_ignore_ascii_case(extension)))
}

pub(super) fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    text_file::open(path)
        .and_then(|file| file.take(limits::FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| unreadable(path, &error))?;
    // The limit may have cut a character in two.
    let text = String::from_utf8_lossy(&bytes).into_owned();
    check_text(&path.display().to_string(), &text)?;
    Ok(text)
}

pub(super) fn check_text(file: &str, text: &str) -> Result<()> {
    if text.len() > limits::FILE_BYTES {
        let what = format!("the file passes the limit of {} MiB", limits::FILE_BYTES >> 20);
        return Err(Error::new(file, what, "check that this is the file you meant, or split it"));
    }
    if text.contains('\0') {
        return Err(Error::new(file, "the file holds NUL bytes, so it is not UTF-8 text", "save it as UTF-8"));
    }
    Ok(())
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    Error::new(path.display(), format!("cannot be read: {error}"), "check the path and its permissions")
}
