//! Every check that was ever made, in little room: the times once for all endpoints, and for
//! each endpoint its runs of equal results.

use super::condition::Condition;
use itertools::Itertools;
use jiff::Timestamp;
use std::fmt;

const DAY: i64 = 86_400;
/// The letter of a check in which the endpoint had no part.
const ABSENT: char = '-';

/// When the checks were made, in seconds. As text: the first, and then the step to each next one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Times(Vec<i64>);

impl Times {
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

impl fmt::Display for Times {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = [0].iter().chain(&self.0).tuple_windows().map(|(before, time)| time - before);
        write!(f, "{}", steps.format(" "))
    }
}

/// How many checks there were, and how many of them found the endpoint online.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub online: u32,
    pub checks: u32,
}

impl Tally {
    /// From 0 to 1, to four places. It is 0 or 1 only if all checks agree.
    pub fn share(self) -> Option<f64> {
        let share = (f64::from(self.online) / f64::from(self.checks) * 1e4).round() / 1e4;
        let is_mixed = 0 < self.online && self.online < self.checks;
        (self.checks > 0).then(|| if is_mixed { share.clamp(0.0001, 0.9999) } else { share })
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), |sum, tally| Self {
            online: sum.online + tally.online,
            checks: sum.checks + tally.checks,
        })
    }
}

/// One endpoint's results, from the first of the [`Times`] on. As text: `3-40oT2o`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct History(Vec<(usize, Option<Condition>)>);

impl History {
    /// `None` if it is not one, or has more than `checks` results.
    pub fn parse(text: &str, checks: usize) -> Option<Self> {
        let (mut runs, mut left) = (Vec::new(), checks);
        for run in text.split_inclusive(|c: char| !c.is_ascii_digit()) {
            let letter = run.chars().next_back()?;
            let condition = Condition::all().find(|condition| condition.letter() == letter);
            (condition.is_some() || letter == ABSENT).then_some(())?;
            let count = if run.len() == 1 { 1 } else { run[..run.len() - 1].parse().ok()? };
            left = left.checked_sub(count)?;
            runs.push((count, condition));
        }
        Some(Self(runs))
    }

    /// Records the result of the check with this number, which is past those that it has.
    pub fn record(&mut self, check: usize, condition: Condition) {
        let missed = check - self.0.iter().map(|(count, _)| count).sum::<usize>();
        self.0.extend((missed > 0).then_some((missed, None)));
        match self.0.last_mut() {
            Some((count, last)) if *last == Some(condition) => *count += 1,
            _ => self.0.push((1, Some(condition))),
        }
    }

    pub fn last(&self) -> Option<Condition> {
        self.0.last()?.1
    }

    /// The tallies of the last `days` days, the latest first.
    pub fn by_day(&self, ages: &[usize], days: usize) -> Vec<Tally> {
        let (mut tallies, mut ages) = (vec![Tally::default(); days], ages);
        for &(count, condition) in &self.0 {
            let own;
            (own, ages) = ages.split_at(count);
            let Some(condition) = condition else { continue };
            for &age in own.iter().filter(|&&age| age < days) {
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
    fn three_years_of_hourly_checks_stay_small_and_whole() {
        let mut random = fastrand::Rng::with_seed(5);
        let (mut times, mut history, mut plain) = (Times::default(), History::default(), vec![]);
        let all = Condition::all().collect_vec();
        for check in 0..3 * 8760 {
            let time = 1_700_000_000 + 3600 * check as i64 + random.i64(0..600);
            times.push(Timestamp::from_second(time).unwrap());
            if random.u8(0..100) > 0 {
                let condition = if random.u8(0..50) > 0 { all[0] } else { all[random.usize(..14)] };
                history.record(check, condition);
                plain.push((time, condition.is_online()));
            }
        }
        assert!(history.to_string().len() < 4000 && times.to_string().len() < 140_000);
        assert_eq!(Times::parse(&times.to_string()).unwrap(), times);
        assert_eq!(History::parse(&history.to_string(), times.len()).unwrap(), history);
        for days in [1, 7, 30, 365] {
            let from = times.last().unwrap().as_second() - days as i64 * DAY;
            let inside = plain.iter().filter(|(time, _)| *time > from);
            let expected = inside.map(|&(_, online)| Tally { online: online.into(), checks: 1 });
            let tally: Tally = history.by_day(&times.ages(), days).into_iter().sum();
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
