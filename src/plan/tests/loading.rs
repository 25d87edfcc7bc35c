use std::{fs, path::Path};

use super::*;

fn load_paths(paths: &[&Path]) -> Result<Vec<Plan>> {
    let plans = load(&paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>())?;
    Ok(plans.into_iter().map(|(_, plan)| plan).collect())
}

/// The same text as editors save it.
pub fn saved_forms(text: &str) -> Vec<Vec<u8>> {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    vec![
        marked.clone().into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        text.replace('\n', " \t\n").into_bytes(),
        text.trim_end().as_bytes().to_vec(),
        [text.as_bytes(), b"# caf\xe9 in Latin-1\n"].concat(),
    ]
}

#[test]
fn a_plan_reads_the_same_however_it_was_saved() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("plan.yaml");
    let text = builtin::text("acks-table").unwrap();
    let others = [format!("# żółć\n---\n{text}...\n"), text.replace(": ", ":\t")].map(String::into_bytes);
    for bytes in saved_forms(&text).into_iter().chain(others) {
        fs::write(&file, &bytes).unwrap();
        assert_eq!(load_paths(&[&file]), Ok(vec![built_in("acks-table")]));
    }
    fs::write(&file, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    assert_eq!(load_paths(&[&file]).unwrap_err().help, "save it as UTF-8");
}

#[test]
fn a_folder_gives_its_own_plans_in_order_each_once() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    assert_eq!(load_paths(&[folder.path()]).unwrap_err().what, "this folder holds no plan");
    fs::create_dir(at("more.yaml")).unwrap();
    for name in ["b.yml", "a.yaml", ".hidden.yaml", "notes.txt", "more.yaml/c.yaml"] {
        fs::write(at(name), STEPS).unwrap();
    }
    let plans = load_paths(&[folder.path(), &at("a.yaml"), Path::new("zombie")]).unwrap();
    assert_eq!(plans.iter().map(|plan| plan.name.as_str()).collect::<Vec<_>>(), ["a", "b", "zombie"]);
}

#[test]
fn two_plans_cannot_share_a_name() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("zombie.yaml");
    fs::write(&file, STEPS).unwrap();
    let error = load_paths(&[Path::new("zombie"), &file]).unwrap_err();
    assert_eq!(error.what, "another plan, from zombie, is also named `zombie`");
}

#[test]
fn a_missing_plan_suggests_a_built_in_one() {
    assert_eq!(load(&strings(&["kill-leeder"])).unwrap_err().help, "did you mean the built-in plan `kill-leader`?");
    assert_eq!(builtin::find("zombi").unwrap_err().help, "did you mean `zombie`?");
    assert_eq!(builtin::text("../plans/zombie"), None);
}
