//! The findings of all of a run's processes, each once, and which of them count.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use clicd_expect::{Expectation, Expectations, entry, written};
use clicd_formats::validation::*;

use crate::oclgrind;
use crate::symbols::Symbols;

#[derive(Default)]
pub struct Findings {
    /// In the order in which they were first seen, each with that process.
    pub all: Vec<(u32, Finding)>,
    positions: HashMap<Key, usize>,
    /// Whether the layer started in any process.
    has_seen_a_call: bool,
    /// Each kernel that was launched, with the site of its first launch.
    kernels: HashMap<String, Vec<Frame>>,
}

/// For [`Expectations::read`].
pub fn expected_code(id: &str) -> Result<&'static str> {
    let code = Code::named(id).with_context(|| {
        format!("there is no code \"{id}\"; a line is CODE or CODE: SUBJECT, and `clicd validate --help` lists the codes")
    })?;
    ensure!(
        code != Code::NoKernel,
        "{id} cannot be a known finding; leave out --require-kernel"
    );
    Ok(code.id())
}

impl Findings {
    pub(crate) fn from_records(lines: &[u8]) -> Self {
        let mut findings = Self::default();
        for line in lines
            .split(|byte| *byte == b'\n')
            .filter(|it| !it.is_empty())
        {
            match serde_json::from_slice(line) {
                Ok(Record::Started) => findings.has_seen_a_call = true,
                Ok(Record::Launched { kernel, at }) => {
                    _ = findings.kernels.entry(kernel).or_insert(at)
                }
                Ok(Record::Found { process, finding }) => findings.add(process, finding),
                // It may have been an error.
                Err(_) => findings.add_own(
                    Code::NotChecked,
                    Severity::Error,
                    "report",
                    "a part of the report was lost, as on a full disk",
                ),
            }
        }
        findings
    }

    pub(crate) fn add(&mut self, process: u32, finding: Finding) {
        // A warning may turn out to be an error, which then takes its place.
        let as_a_warning = Finding {
            severity: Severity::Warning,
            ..finding.clone()
        }
        .key();
        if finding.severity == Severity::Error && !self.positions.contains_key(&finding.key()) {
            if let Some(position) = self.positions.get(&as_a_warning).copied() {
                self.positions.insert(finding.key(), position);
                let known = &mut self.all[position].1;
                (known.severity, known.rule) = (finding.severity, finding.rule);
                return;
            }
        }
        let position = *self
            .positions
            .entry(finding.key())
            .or_insert(self.all.len());
        match self.all.get_mut(position) {
            Some((_, known)) => known.count = known.count.saturating_add(finding.count),
            None => self.all.push((process, finding)),
        }
    }

    fn add_own(&mut self, code: Code, severity: Severity, subject: &str, message: &str) {
        self.add(
            0,
            Finding::new(code, severity, subject.into(), message.into()),
        );
    }

    pub(crate) fn add_oclgrinds(&mut self, log: &[u8]) {
        for (kernel, finding) in oclgrind::findings(&String::from_utf8_lossy(log)) {
            let at = self.kernels.get(&kernel).cloned().unwrap_or_default();
            self.add(0, Finding { at, ..finding });
        }
    }

    /// Adds the findings about what the run as a whole has lacked.
    pub fn note_absences(&mut self, requires_kernel: bool) {
        if !self.has_seen_a_call {
            let message = "no OpenCL call was seen. The program made none, or it cleared the environment, or it has a loader \
                built in that takes no layers";
            self.add_own(Code::NotChecked, Severity::Warning, "calls", message);
        }
        if requires_kernel && self.kernels.is_empty() {
            self.add_own(
                Code::NoKernel,
                Severity::Error,
                "kernels",
                "no kernel was launched, so the program may have done its work on the host",
            );
        }
    }

    /// For a run on the mock.
    pub fn note_that_no_kernel_ran(&mut self) {
        if !self.kernels.is_empty() {
            let message = "the mock runs no kernels, so what they read and write was not checked; --as runs them";
            self.add_own(Code::NotChecked, Severity::Warning, "mock", message);
        }
    }

    /// Makes errors of the warnings with these codes.
    pub fn fail_on(&mut self, codes: &[Code]) {
        for (_, finding) in self
            .all
            .iter_mut()
            .filter(|(_, it)| codes.contains(&it.code))
        {
            finding.severity = Severity::Error;
        }
    }

    /// A file that makes each error a known one.
    pub fn expectations(&self) -> String {
        let mut lines = HashMap::new();
        let errors = self
            .all
            .iter()
            .map(|(_, it)| it)
            .filter(|it| it.severity != Severity::Warning && it.code != Code::NoKernel);
        let first_of_their_kind =
            errors.filter(|it| lines.insert((it.code, &it.subject), ()).is_none());
        let entries = first_of_their_kind.map(|it| {
            format!(
                "\n{}",
                entry(it.code.id(), &written(&it.subject), &it.message)
            )
        });
        ["# Known findings, for `clicd validate --expect`.\n".to_owned()]
            .into_iter()
            .chain(entries)
            .collect()
    }

    /// Marks the findings that the file knows. Gives its lines that have none.
    pub fn compare_with<'a>(&mut self, expectations: &'a Expectations) -> Vec<&'a Expectation> {
        let mut is_unmet = |line: &&Expectation| {
            let covered = self
                .all
                .iter_mut()
                .filter(|(_, it)| it.code.id() == line.id && line.covers(&written(&it.subject)));
            covered.map(|(_, it)| it.severity = Severity::Known).count() == 0
        };
        expectations.iter().filter(|it| is_unmet(it)).collect()
    }

    /// Whether some check was left out, so that a finding may be missing.
    pub fn is_incomplete(&self) -> bool {
        self.all.iter().any(|(_, it)| it.code == Code::NotChecked)
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.all
            .iter()
            .filter(|(_, it)| it.severity == severity)
            .count()
    }

    /// Gives each frame its function, file and line, where its module tells them.
    pub fn add_symbols(&mut self) {
        let lists = self
            .all
            .iter()
            .flat_map(|(_, it)| it.at.iter().chain(&it.other_at));
        let symbols = Symbols::of(lists);
        for (_, finding) in &mut self.all {
            (finding.at, finding.other_at) = (
                symbols.resolve(&finding.at),
                symbols.resolve(&finding.other_at),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use clicd_formats::trace::to_json;

    use super::*;

    fn found(process: u32, subject: &str, message: &str) -> String {
        let finding = Finding::new(
            Code::OutOfBounds,
            Severity::Error,
            subject.into(),
            message.into(),
        );
        to_json(&Record::Found { process, finding }) + "\n"
    }

    #[test]
    fn repetitions_add_up_across_processes_and_a_cut_record_is_an_error() {
        let records = [
            found(1, "k a", "at 4"),
            found(2, "k a", "at 8"),
            found(2, "k b", "at 4"),
        ]
        .concat();
        let findings = Findings::from_records(records.as_bytes());
        let counts = Vec::from_iter(
            findings
                .all
                .iter()
                .map(|(process, it)| (*process, it.count)),
        );
        assert_eq!(counts, [(1, 2), (2, 1)]);
        let cut = Findings::from_records(&records.as_bytes()[..40]);
        assert!(cut.is_incomplete() && cut.count(Severity::Error) == 1);
    }

    #[test]
    fn the_written_file_covers_its_run_and_shows_what_is_gone() {
        let records = [found(1, "k #a", "one\nline"), found(1, "k b", "two")];
        let mut findings = Findings::from_records(records.concat().as_bytes());
        let known = Expectations::parse(findings.expectations().as_bytes(), expected_code).unwrap();
        assert!(findings.compare_with(&known).is_empty() && findings.count(Severity::Known) == 2);
        let mut later =
            Findings::from_records((records[0].clone() + &found(1, "k c", "new")).as_bytes());
        assert_eq!(
            later.compare_with(&known)[0].subject.as_deref(),
            Some("k b")
        );
        assert_eq!(
            [Severity::Known, Severity::Error].map(|it| later.count(it)),
            [1, 1]
        );
    }
}
