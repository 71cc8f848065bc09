//! The release and install scripts, around a stand-in for the binary that is quick to compress.

use std::os::unix::fs::PermissionsExt;

use crate::sandbox::{Ran, Sandbox, repository};

fn script(sandbox: &Sandbox, name: &str, args: &[&str]) -> Ran {
    let mut shell = sandbox.program("sh");
    shell.arg(repository().join("scripts").join(name)).args(args).env("WHIP_BINARY", "./built");
    shell.env("WHIPPLESCRIPT_EDGE_MODULE", "./module");
    Ran::of(shell, "")
}

/// A sandbox with a release in it, and the path of the archive.
fn released() -> (Sandbox, String) {
    let sandbox = Sandbox::empty();
    sandbox.write("built", "#!/bin/sh\necho whip 9.9.9\n");
    sandbox.write("module", "wasm");
    std::fs::set_permissions(sandbox.path("built"), PermissionsExt::from_mode(0o755)).unwrap();
    let Ran { code, stdout, stderr } = script(&sandbox, "release.sh", &["my dist"]);
    assert_eq!(code, 0, "{stderr}");
    (sandbox, stdout.trim_end().into())
}

#[test]
fn a_released_archive_installs() {
    let (sandbox, archive) = released();
    let ran = script(&sandbox, "install.sh", &[&archive, "my bin"]);
    assert!(ran.stdout.starts_with("installed whip 9.9.9"), "{}", ran.stderr);
    assert_eq!(sandbox.read("my bin/whip"), sandbox.read("built"));
    assert_eq!(sandbox.read("my bin/whip-edge.wasm"), "wasm");
}

#[test]
fn a_changed_archive_or_a_missing_checksum_leaves_the_old_binary() {
    let (sandbox, archive) = released();
    sandbox.write("bin/whip", "old");
    std::fs::copy(sandbox.path(&archive), sandbox.path("unsummed.tar.gz")).unwrap();
    sandbox.write(&archive, "changed");
    for (archive, reason) in [(archive.as_str(), "does not match"), ("unsummed.tar.gz", ".sha256")]
    {
        let ran = script(&sandbox, "install.sh", &[archive, "bin"]);
        assert!(ran.code == 1 && ran.stderr.contains(reason), "{}", ran.stderr);
        assert_eq!(sandbox.read("bin/whip"), "old");
    }
}
