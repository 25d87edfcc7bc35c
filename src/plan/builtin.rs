//! The plans at the top level of `plans/`, built into the binary.

use super::Plan;

#[derive(rust_embed::Embed)]
#[folder = "plans/"]
struct Folder;

/// In alphabetical order.
pub fn names() -> Vec<String> {
    let top_level = Folder::iter().filter(|path| !path.contains('/'));
    let mut names: Vec<_> = top_level.filter_map(|path| path.strip_suffix(".yaml").map(str::to_owned)).collect();
    names.sort();
    names
}

/// The plan's file, comments included.
pub fn text(name: &str) -> Option<String> {
    let file = Folder::get(&format!("{name}.yaml")).filter(|_| !name.contains(['/', '\\']))?;
    Some(String::from_utf8_lossy(&file.data).into_owned())
}

/// Like [`text`], with an error that suggests a name.
pub fn find(name: &str) -> super::Result<String> {
    let help = || super::error::suggest(name, &names());
    text(name).ok_or_else(|| super::Error::new(name, "no built-in plan has this name", help()))
}

/// Every built-in plan, with its name and description, in alphabetical order.
pub fn list() -> Vec<Plan> {
    let parse = |name: &String| Plan::parse(name, &find(name)?);
    names().iter().map(|name| parse(name).expect("the tests check every built-in plan")).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_built_in_plan_parses_and_bears_the_name_of_its_file() {
        let names: Vec<_> = super::list().into_iter().map(|plan| plan.name).collect();
        assert_eq!(names, super::names());
        assert!(names.contains(&"acks-table".to_owned()));
    }
}
