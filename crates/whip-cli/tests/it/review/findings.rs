//! A review as the Result of a sealed run.

use serde_json::{Value as Json, json};

use super::{Repo, contract, numbered};

/// Writes a Task for the head as it is now, into a folder that Git does not track.
fn assign(repo: &Repo) {
    let mut files: Json =
        serde_json::from_str(include_str!("../../../../whip-roles/tests/it/sound.json")).unwrap();
    files["task"]["content_id"] =
        whip_roles::content_id("release/2", repo.git("rev-parse HEAD").trim()).into();
    repo.write("run/task.json", files["task"].to_string());
}

#[test]
fn each_contract_is_a_criterion_and_each_open_row_a_finding() {
    let repo = Repo::new();
    repo.git("branch release/2");
    repo.git("rm -rq .contracts");
    let marks = [
        ("kept", ""),
        ("broken", "FILE_BAD ALL_BAD"),
        ("flagged", "FILE_BAD ALL_BAD"),
        ("doubted", "ALL_DOUBT"),
    ];
    for (number, (name, mark)) in (1..).zip(marks) {
        repo.write(
            format!(".contracts/00{number}-{name}/CONTRACT.md"),
            contract(name, &format!("paths: ['{name} *']\n")),
        );
        repo.write(format!("{name} file.txt"), numbered(5) + mark);
    }
    repo.commit();
    repo.review("check");
    repo.done(
        "record broken --conclusion failed --evidence 'broken file.txt:2-3' -m 'It is untidy.'",
    );
    let sent = repo.sent();
    assign(&repo);
    repo.done("findings run");
    repo.ok(["role", "validate", "run"]);

    let result: Json = serde_json::from_str(&repo.read("run/result.json")).unwrap();
    let finding = |name, criterion, severity, location| json!({ "ref": name, "location": location, "category": "requirements", "severity": severity, "criterion": criterion });
    let lines = |path, start, end| json!({ "path": path, "start_line": start, "end_line": end });
    let expected = json!([
        finding("n1", "C-2", "major", lines("broken%20file.txt", 2, 3)),
        finding("n2", "C-3", "minor", lines("flagged%20file.txt", 6, 6)),
        finding("n3", "C-4", "info", lines(".contracts/004-doubted/CONTRACT.md", 1, 1)),
    ]);
    assert_eq!(result["findings"], expected);
    assert_eq!(
        result["coverage"][0],
        json!({ "criterion": "C-1", "verdict": "met", "reason": null })
    );
    assert_eq!(
        result["effects"]["submit_review"][0]["comments"][0]["body"],
        "broken: Keep broken.\n\nIt is untidy."
    );
    assert_eq!(
        (&result["usage"]["engine"], &result["usage"]["turns"], repo.sent()),
        (&json!("whip-review"), &Json::Null, sent)
    );
}

#[test]
fn the_tree_must_be_clean_at_the_tasks_head_and_checked() {
    let repo = Repo::new();
    repo.git("branch release/2");
    assign(&repo);
    repo.refuses("findings run", "no check");
    repo.review("check");
    repo.done("findings run");
    repo.write("stray.txt", "");
    repo.refuses("findings run", "stray.txt");
    repo.commit();
    repo.refuses("findings run", "not the Task's head");
}
