//! The copyright notices that every package carries.

use std::process::Command;

#[test]
#[ignore = "downloads the crates for Windows"]
fn every_linked_crate_has_its_notice() {
    let notices = include_str!("../../../dev/packaging/THIRD-PARTY");
    let words = "tree --locked --workspace --exclude clicd-loader-tests --exclude clicd-bench \
                 --edges normal,no-proc-macro --prefix none --no-dedupe \
                 --target x86_64-unknown-linux-gnu --target aarch64-unknown-linux-gnu \
                 --target x86_64-pc-windows-gnu";
    let tree = Command::new(env!("CARGO"))
        .args(words.split(' '))
        .output()
        .unwrap();
    let crates = String::from_utf8(tree.stdout).unwrap();
    assert!(crates.contains("libloading v"), "{:?}", tree.stderr);
    for name in crates.lines() {
        assert!(
            name.is_empty()
                || name.starts_with("clicd")
                || notices.contains(&format!("==== {name}:")),
            "there is no notice for {name}; run dev/scripts/update-notices"
        );
    }
}
