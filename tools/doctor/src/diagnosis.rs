//! From facts and trials to the report.

use anyhow::Result;
use clicd_client::probe::in_parallel;

use crate::facts::{Device, Facts, ListedPlatform, Loader, without};
use crate::offer::offer;
use crate::problem::{Priority, Problem, Severity};
use crate::render::summary::{self, TestedDevice, WatchedProgram};
use crate::render::{self, Description};
use crate::rules;
use crate::trials::Trials;

pub struct Diagnosis {
    /// What a program experiences, as a clause.
    pub headline: String,
    pub loader: Option<Loader>,
    pub program: Option<WatchedProgram>,
    /// What programs get, in their order.
    pub platforms: Vec<ListedPlatform>,
    /// One for each of their devices.
    pub tests: Vec<TestedDevice>,
    /// The worst first, and among equals the likeliest cause.
    pub findings: Vec<Finding>,
}

/// One thing that the doctor has to say.
#[derive(Debug, PartialEq)]
pub struct Finding {
    /// Each has a row in `docs/troubleshooting.md`.
    pub code: &'static str,
    pub severity: Severity,
    /// The file or variable that it is about.
    pub subject: String,
    pub what: String,
    pub why: String,
    /// What was seen of the hardware and the surroundings, one fact a line.
    pub evidence: Vec<String>,
    /// Lines that can be pasted into a shell as they are: whatever is not a command is a comment.
    pub fix: Vec<String>,
    /// The commands in `fix` had their effect in a child process.
    pub is_tried: bool,
    /// For a note about something that works but surprises: the one line of a short report.
    pub surprise: Option<String>,
}

/// A problem, with all that is known about it once its fixes have been tried.
struct Tried<'a> {
    problem: Problem<'a>,
    finding: Finding,
    /// The devices that its fix brings back.
    gain: Vec<Device>,
}

impl Diagnosis {
    /// `others` are about the programs at hand that bring a loader of their own, and do worse with it.
    /// Without `shows_notes`, the fixes of notes are neither tried nor given.
    pub(crate) fn of(
        (facts, trials): (&Facts, &dyn Trials),
        others: &[(&Facts, &dyn Trials)],
        shows_notes: bool,
    ) -> Result<Self> {
        let mut all = tried_problems(facts, trials, shows_notes)?;
        for (other, trials) in others {
            for mut more in tried_problems(other, *trials, false)? {
                if !more.problem.is_serious() || all.iter().any(|it| more.repeats(it)) {
                    continue;
                }
                if other.subject.program.is_some() && facts.has_device() {
                    // That program may be meant to have one vendor's devices alone.
                    more.finding.severity = Severity::Warning;
                }
                all.push(more);
            }
        }
        all.sort_by_key(|it| (it.finding.severity, it.problem.priority));
        let errors = all
            .iter()
            .filter(|it| it.finding.severity == Severity::Error);
        Ok(Self {
            headline: summary::headline(facts, &Vec::from_iter(errors.map(|it| &it.problem))),
            loader: facts.loader().cloned(),
            program: summary::watched_program(facts),
            platforms: facts.platforms.clone(),
            tests: summary::tested_devices(facts),
            findings: all.into_iter().map(|it| it.finding).collect(),
        })
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings
            .iter()
            .filter(|it| it.severity == severity)
            .count()
    }
}

fn tried_problems<'a>(
    facts: &'a Facts,
    trials: &dyn Trials,
    shows_notes: bool,
) -> Result<Vec<Tried<'a>>> {
    let problems = rules::problems(facts);
    let results = in_parallel(&problems, |problem| {
        let description = render::describe(problem, facts);
        let is_shown = problem.is_serious() || shows_notes;
        let offer = is_shown.then(|| offer(problem, &description.fixes, facts, trials));
        Ok((description, offer))
    })?;
    let mut kept: Vec<Tried<'a>> = Vec::new();
    for (mut problem, (description, offer)) in problems.into_iter().zip(results) {
        let (mut finding, mut gain) = (Finding::new(description, problem.severity), Vec::new());
        if let Some(offer) = offer {
            finding.fix = render::fix_lines(&offer, facts);
            finding.is_tried = offer.fixes.first().is_some_and(|(_, it)| it.has_passed());
            (problem.priority, gain) = (offer.priority, offer.gain().into());
        }
        let tried = Tried {
            problem,
            finding,
            gain,
        };
        // The problems come by their stages, so a cause is met before what follows from it.
        match kept
            .iter_mut()
            .find(|it| tried.repeats(it) || tried.is_mended_by_fix_of(it))
        {
            Some(cause) => {
                cause.finding.severity = cause.finding.severity.min(tried.finding.severity)
            }
            None => kept.push(tried),
        }
    }
    Ok(kept)
}

impl Tried<'_> {
    fn repeats(&self, other: &Self) -> bool {
        (self.finding.code, &self.finding.what) == (other.finding.code, &other.finding.what)
    }

    /// One that ends programs is told in any case.
    fn is_mended_by_fix_of(&self, other: &Self) -> bool {
        let restores_the_same =
            !self.gain.is_empty() && without(&self.gain, &other.gain).is_empty();
        restores_the_same && other.finding.is_serious() && self.problem.priority != Priority::Fatal
    }
}

impl Finding {
    fn new(description: Description, severity: Severity) -> Self {
        Self {
            code: description.code,
            severity,
            subject: description.subject,
            what: description.what,
            why: description.why.join(" "),
            evidence: description.evidence,
            fix: Vec::new(),
            is_tried: false,
            surprise: description.surprise,
        }
    }

    /// All that it says, but for the fix.
    pub fn message(&self) -> String {
        let evidence: String = self.evidence.iter().map(|it| format!(" {it}.")).collect();
        format!("{} {}", self.what, self.why).trim_end().to_owned() + &evidence
    }

    pub fn is_serious(&self) -> bool {
        self.severity != Severity::Note
    }
}
