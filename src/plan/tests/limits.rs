use super::*;
use crate::plan::limits::{CELLS, FILE_BYTES, NAME_CHARS, NESTING, RULES};

#[track_caller]
fn assert_refused(text: &str, cause: &str) {
    let error = Plan::parse("big.yaml", text).expect_err("past a limit");
    assert!(error.what.contains(cause), "{error}");
    assert!(error.to_string().len() < 400, "{error}");
}

#[test]
fn a_file_may_reach_the_size_limit_and_not_pass_it() {
    let padded = |size: usize| format!("{STEPS}\n#{}", "x".repeat(size - STEPS.len() - 2));
    assert!(Plan::parse("big.yaml", &padded(FILE_BYTES)).is_ok());
    assert_refused(&padded(FILE_BYTES + 1), "limit of 1 MiB");
    assert!(load(&strings(&["/dev/zero"])).unwrap_err().what.contains("limit of 1 MiB"));
}

#[test]
fn deep_nesting_is_refused() {
    for depth in [NESTING + 1, 100_000] {
        assert_refused(&format!("steps: {}{}", "[".repeat(depth), "]".repeat(depth)), "limit of 32 levels");
        assert_refused(&format!("steps:\n{}heal", "- ".repeat(depth)), "limit of 32 levels");
    }
    let nest = |inner: String, _| format!("{{repeat: {{times: 2, steps: [{inner}]}}}}");
    assert!(Plan::parse("deep.yaml", &format!("steps: [{}]", (0..9).fold("heal".to_owned(), nest))).is_ok());
}

#[test]
fn aliases_work_but_cannot_blow_a_file_up() {
    let plan =
        Plan::parse("a.yaml", "steps: [&w {wait: &c {acked: 1_0}}, *w, {wait: {<<: *c, optional: true}}]").unwrap();
    let steps: Vec<_> = plan.steps.iter().map(Step::to_string).collect();
    assert_eq!(steps, ["wait: {acked: 10}", "wait: {acked: 10}", "wait: {acked: 10, optional: true}"]);

    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 10].join(", "));
    assert_refused(&format!("a0: &a0 x\n{}", (1..12).map(level).collect::<String>()), "aliases expanded");
    assert_refused(&format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a, ".repeat(10_000)), "aliases expanded");
}

#[test]
fn steps_are_counted_unrolled() {
    let loops = |outer, inner| {
        format!("steps: [{{repeat: {{times: {outer}, steps: [{{repeat: {{times: {inner}, steps: [heal]}}}}]}}}}]")
    };
    assert!(Plan::parse("loops.yaml", &loops(1000, 100)).is_ok());
    assert_refused(&loops(1000, 101), "limit of 100000 steps");
}

#[test]
fn cells_are_counted_before_they_are_made() {
    let values = |count: usize| (0..count).map(|value| value.to_string()).collect::<Vec<_>>().join(",");
    let matrix = |count| format!("matrix: {{retries: [{0}], batch.size: [{0}]}}", values(count));
    let full = plan(&matrix(64));
    assert_eq!(full.cells(&[Target::Sim], &Overrides::default()).unwrap().len(), CELLS);
    assert!(full.cells(&[Target::Sim], &flags(&[], &["acks=1,all"])).unwrap_err().what.contains("4096 cells"));
    assert_refused(&format!("{}\n{STEPS}", matrix(65)), "limit of 4096 cells");
}

#[test]
fn long_words_and_long_lists_of_rules_are_refused_briefly() {
    assert_refused(&format!("steps: [{}]", "k".repeat(500_000)), "is not a step");
    assert_refused(&format!("name: {}\n{STEPS}", "n".repeat(NAME_CHARS + 1)), "1 to 200 characters");
    assert_refused(&format!("{STEPS}\nexpect:\n{}", "- {lost: 0}\n".repeat(RULES + 1)), "limit of 256 rules");
}
