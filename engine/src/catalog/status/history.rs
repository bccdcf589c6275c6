//! The compact history in a status file of every check that `quadrat catalog status` has made. The
//! times are stored once for all addresses, and each address's results are run-length encoded.

use super::condition::Condition;
use itertools::Itertools;
use jiff::Timestamp;
use std::fmt;

const DAY: i64 = 86_400;
/// The letter for a check that did not include the address.
const ABSENT: char = '-';

/// The times of the checks, in Unix seconds. As text: the first time, and then the step to each
/// next one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct CheckTimes(Vec<i64>);

impl CheckTimes {
    /// Parses the text form. `None` if it is invalid.
    pub fn parse(text: &str) -> Option<Self> {
        let mut time = 0_i64;
        let next = |step: &str| {
            time = time.checked_add(step.parse().ok()?)?;
            Timestamp::from_second(time).ok().map(|_| time)
        };
        text.split_whitespace().map(next).collect::<Option<_>>().map(Self)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn push(&mut self, time: Timestamp) {
        self.0.push(time.as_second());
    }

    pub fn last(&self) -> Option<Timestamp> {
        Timestamp::from_second(*self.0.last()?).ok()
    }

    /// For each check, how many whole days before the last one it was made.
    pub fn ages(&self) -> Vec<usize> {
        let last = self.0.last().copied().unwrap_or_default();
        self.0.iter().map(|time| ((last - time).max(0) / DAY) as usize).collect()
    }
}

impl fmt::Display for CheckTimes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = [0].iter().chain(&self.0).tuple_windows().map(|(before, time)| time - before);
        write!(f, "{}", steps.format(" "))
    }
}

/// A number of checks, and how many of them found the address online.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CheckTally {
    pub online: u32,
    pub checks: u32,
}

impl CheckTally {
    /// The share of checks that found the address online, from 0 to 1, to four places. It is 0 or 1
    /// only if all checks agree, and `None` if there were none.
    pub fn share(self) -> Option<f64> {
        let share = (f64::from(self.online) / f64::from(self.checks) * 1e4).round() / 1e4;
        let is_mixed = 0 < self.online && self.online < self.checks;
        (self.checks > 0).then(|| if is_mixed { share.clamp(0.0001, 0.9999) } else { share })
    }
}

impl std::iter::Sum for CheckTally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), |sum, tally| Self {
            online: sum.online + tally.online,
            checks: sum.checks + tally.checks,
        })
    }
}

/// One address's results, from the first of the [`CheckTimes`] on, as runs of a count and a
/// condition. The condition is `None` where the address was not checked. As text: `3-40oT2o`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct History(Vec<(usize, Option<Condition>)>);

impl History {
    /// Parses the text form. `None` if it is invalid, or has more than `checks` results.
    pub fn parse(text: &str, checks: usize) -> Option<Self> {
        let mut runs = Vec::new();
        let mut unaccounted = checks;
        for run in text.split_inclusive(|c: char| !c.is_ascii_digit()) {
            let letter = run.chars().next_back()?;
            let condition = Condition::all().find(|condition| condition.letter() == letter);
            if condition.is_none() && letter != ABSENT {
                return None;
            }
            let count = if run.len() == 1 { 1 } else { run[..run.len() - 1].parse().ok()? };
            unaccounted = unaccounted.checked_sub(count)?;
            runs.push((count, condition));
        }
        Some(Self(runs))
    }

    /// Records the result of the check with the index `check`, which must come after all recorded
    /// ones.
    pub fn record(&mut self, check: usize, condition: Condition) {
        let missed = check - self.0.iter().map(|(count, _)| count).sum::<usize>();
        if missed > 0 {
            self.0.push((missed, None));
        }
        match self.0.last_mut() {
            Some((count, last)) if *last == Some(condition) => *count += 1,
            _ => self.0.push((1, Some(condition))),
        }
    }

    /// The latest recorded condition.
    pub fn last(&self) -> Option<Condition> {
        self.0.last().and_then(|&(_, condition)| condition)
    }

    /// A tally for each of the last `days` days, the latest first. `ages` is [`CheckTimes::ages`].
    pub fn by_day(&self, mut ages: &[usize], days: usize) -> Vec<CheckTally> {
        let mut tallies = vec![CheckTally::default(); days];
        for &(count, condition) in &self.0 {
            let (run_ages, later_ages) = ages.split_at(count);
            ages = later_ages;
            let Some(condition) = condition else { continue };
            for &age in run_ages.iter().filter(|&&age| age < days) {
                tallies[age].checks += 1;
                tallies[age].online += u32::from(condition.is_online());
            }
        }
        tallies
    }
}

impl fmt::Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|&(count, condition)| {
            let letter = condition.map_or(ABSENT, Condition::letter);
            if count == 1 { write!(f, "{letter}") } else { write!(f, "{count}{letter}") }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_years_of_hourly_checks_stay_small_and_complete() {
        let mut random = fastrand::Rng::with_seed(5);
        let (mut times, mut history, mut results) =
            (CheckTimes::default(), History::default(), vec![]);
        let all = Condition::all().collect_vec();
        for check in 0..3 * 8760 {
            let time = 1_700_000_000 + 3600 * check as i64 + random.i64(0..600);
            times.push(Timestamp::from_second(time).unwrap());
            if random.u8(0..100) > 0 {
                let condition = if random.u8(0..50) > 0 { all[0] } else { all[random.usize(..14)] };
                history.record(check, condition);
                results.push((time, condition.is_online()));
            }
        }
        assert!(history.to_string().len() < 4000 && times.to_string().len() < 140_000);
        assert_eq!(CheckTimes::parse(&times.to_string()).unwrap(), times);
        assert_eq!(History::parse(&history.to_string(), times.len()).unwrap(), history);
        for days in [1, 7, 30, 365] {
            let from = times.last().unwrap().as_second() - days as i64 * DAY;
            let inside = results.iter().filter(|(time, _)| *time > from);
            let expected =
                inside.map(|&(_, online)| CheckTally { online: online.into(), checks: 1 });
            let tally: CheckTally = history.by_day(&times.ages(), days).into_iter().sum();
            assert_eq!(tally, expected.sum());
        }
    }

    #[test]
    fn a_history_that_does_not_fit_its_times_is_refused() {
        for text in ["4o", "2", "2z", "é", "99999999999999999999999o"] {
            assert_eq!(History::parse(text, 3), None, "{text}");
        }
    }
}
