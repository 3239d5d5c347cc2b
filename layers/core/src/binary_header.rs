//! The line that the emulation may put before a program binary. The layers above it look past that.
#![forbid(unsafe_code)]

const OPENING: &str = "Compiled under clicd --as ";

pub fn with_label(label: &str) -> Vec<u8> {
    format!("{OPENING}({label})\n").into()
}

/// The binary as the driver knows it.
pub fn skip(binary: &[u8]) -> &[u8] {
    let rest = binary.strip_prefix(OPENING.as_bytes());
    let after_the_line = rest.and_then(|it| it.splitn(2, |byte| *byte == b'\n').nth(1));
    after_the_line.unwrap_or(binary)
}

#[test]
fn only_a_header_is_skipped() {
    let binary = b"poclbin\n\0";
    assert_eq!(skip(&[&with_label("1a2b")[..], binary].concat()), binary);
    assert_eq!(skip(binary), binary);
}
