//! Keeping a save's text from acting on the terminal.

fn acts(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, spared: &[char]) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if acts(c) && !spared.contains(&c) {
            out.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            out.push(c);
        }
    }
    out
}

pub fn escape_text(text: &str) -> String {
    escape(text, &[])
}

/// JSON escapes only the first 32 controls itself. The result means the same.
pub fn escape_json(json: &str) -> String {
    escape(json, &['\n'])
}

/// Writes one line to standard error.
pub fn complain(message: &str) {
    use std::io::Write;
    _ = writeln!(std::io::stderr(), "scylla-ser: {}", escape_text(message));
}

pub fn warn(message: impl std::fmt::Display) {
    complain(&format!("warning: {message}"));
}
