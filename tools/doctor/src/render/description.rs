//! A problem in words, with the fixes that may mend it.

use std::fmt::Display;

use clicd_os::text::escape;

use super::words::last_words;
use crate::facts::OsText;
use crate::fix::Fix;

/// Whatever is added to it is escaped.
#[derive(Default)]
pub struct Description {
    /// Each has a row in `docs/troubleshooting.md`.
    pub code: &'static str,
    /// The file or variable that it is about.
    pub subject: String,
    pub what: String,
    /// What was seen, sentence by sentence. A guess begins with "Guess:".
    pub why: Vec<String>,
    /// What was seen of the hardware and the surroundings, one fact a line.
    pub evidence: Vec<String>,
    /// For a note about something that works but surprises: the one line of a short report.
    pub surprise: Option<String>,
    /// Alternatives, the preferred one first.
    pub fixes: Vec<Fix>,
}

fn escaped(text: impl Display) -> String {
    escape(&text.to_string()).to_string()
}

impl Description {
    pub fn new(code: &'static str, subject: &OsText, what: impl Display) -> Self {
        Self::about(code, &subject.to_string_lossy(), what)
    }

    /// For a subject that is no file.
    pub fn about(code: &'static str, subject: &str, what: impl Display) -> Self {
        Self {
            code,
            subject: subject.into(),
            what: escaped(what),
            ..Self::default()
        }
    }

    pub fn why(mut self, sentence: impl Display) -> Self {
        self.why
            .extend(Some(escaped(sentence)).filter(|it| !it.is_empty()));
        self
    }

    /// Adds a sentence for each item, and so none for `None`.
    pub fn why_each(self, sentences: impl IntoIterator<Item = impl Display>) -> Self {
        sentences.into_iter().fold(self, Self::why)
    }

    pub fn why_if(self, condition: bool, sentence: impl Display) -> Self {
        self.why_each(condition.then_some(sentence))
    }

    /// Adds the system's or clicd's own words.
    pub fn seen(self, words: impl Display) -> Self {
        self.why(format!("Seen: {words}."))
    }

    /// Adds the last lines that something printed, if there are any.
    pub fn quoting(self, introduction: &str, output: &str) -> Self {
        self.why_each(last_words(output).map(|it| format!("{introduction}: \"{it}\".")))
    }

    pub fn with_evidence(mut self, facts: impl IntoIterator<Item = String>) -> Self {
        self.evidence.extend(facts.into_iter().map(escaped));
        self
    }

    pub fn with_code(self, code: &'static str) -> Self {
        Self { code, ..self }
    }

    pub fn surprising(mut self, line: impl Display) -> Self {
        self.surprise = Some(escaped(line));
        self
    }

    /// Adds alternatives.
    pub fn fixes(mut self, fixes: impl IntoIterator<Item = Fix>) -> Self {
        self.fixes.extend(fixes);
        self
    }

    /// Adds alternatives that each begin with the same advice.
    pub fn fixes_after(self, advice: &str, fixes: impl IntoIterator<Item = Fix>) -> Self {
        self.fixes(fixes.into_iter().map(|it| it.after(advice)))
    }

    pub fn fix(self, fix: Fix) -> Self {
        self.fixes([fix])
    }

    /// Adds an alternative that is not a command.
    pub fn advise(self, advice: impl Display) -> Self {
        self.fix(Fix::advice(advice))
    }

    /// Puts fixes in front of the others.
    pub fn led_by(mut self, fixes: impl IntoIterator<Item = Fix>) -> Self {
        self.fixes.splice(..0, fixes);
        self
    }

    /// Takes in the description of its cause. That one's fixes come first.
    pub fn because_of(self, cause: Self) -> Self {
        let explained = self.why(cause.what).why_each(cause.why);
        explained.with_evidence(cause.evidence).led_by(cause.fixes)
    }
}
