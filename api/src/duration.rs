use std::{borrow::Cow, fmt, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// A length of time written in hours, minutes and seconds, such as `300s`, `1.5h` or `1h30m`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Duration {
    millis: u64,
}

/// Six digits of hours is over a century, and keeps every sum of times far from overflow.
const MAX_DIGITS: usize = 6;
const MAX_LENGTH: usize = 32;

impl Duration {
    pub const fn from_secs(seconds: u32) -> Self {
        Self { millis: seconds as u64 * 1000 }
    }

    pub fn as_delta(self) -> chrono::TimeDelta {
        chrono::TimeDelta::milliseconds(self.millis as i64)
    }

    pub(crate) fn schema_with_zero(_: &mut SchemaGenerator) -> Schema {
        schema("", "a duration")
    }
}

/// The text that is not a duration.
#[derive(Debug, PartialEq, Eq)]
pub struct ParseDurationError(String);

impl fmt::Display for ParseDurationError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is not a duration; write numbers with h, m or s, such as 300s or 1h30m", self.0)
    }
}

impl std::error::Error for ParseDurationError {}

impl FromStr for Duration {
    type Err = ParseDurationError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let millis = (1..=MAX_LENGTH)
            .contains(&text.len())
            .then(|| text.split_inclusive(['h', 'm', 's']).map(term_millis).sum::<Option<u64>>())
            .flatten();
        millis.map(|millis| Self { millis }).ok_or_else(|| ParseDurationError(text.to_owned()))
    }
}

fn term_millis(term: &str) -> Option<u64> {
    let (number, unit) = [('h', 3_600_000.0), ('m', 60_000.0), ('s', 1000.0)]
        .into_iter()
        .find_map(|(suffix, unit)| Some((term.strip_suffix(suffix)?, unit)))?;
    let digits =
        |part: &str| (1..=MAX_DIGITS).contains(&part.len()) && part.bytes().all(|b| b.is_ascii_digit());
    let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
    let value: f64 = number.parse().ok().filter(|_| digits(whole) && digits(fraction))?;
    Some((value * unit).round() as u64)
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (hours, minutes, millis) =
            (self.millis / 3_600_000, self.millis / 60_000 % 60, self.millis % 60_000);
        if hours > 0 {
            write!(f, "{hours}h")?;
        }
        if minutes > 0 {
            write!(f, "{minutes}m")?;
        }
        if millis > 0 || self.millis == 0 {
            write!(f, "{}s", millis as f64 / 1000.0)?;
        }
        Ok(())
    }
}

impl TryFrom<String> for Duration {
    type Error = ParseDurationError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Duration> for String {
    fn from(duration: Duration) -> Self {
        duration.to_string()
    }
}

impl JsonSchema for Duration {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        schema(" && self.matches('[1-9]')", "a duration above zero")
    }
}

// A rule rather than a pattern, because a rule can say what to write instead.
fn schema(further_rule: &str, what: &str) -> Schema {
    let digits = format!("[0-9]{{1,{MAX_DIGITS}}}");
    json_schema!({
        "type": "string",
        "maxLength": MAX_LENGTH,
        "x-kubernetes-validations": [{
            "rule": format!("self.matches('^({digits}([.]{digits})?[hms])+$'){further_rule}"),
            "message": format!("must be {what}, in h, m or s, such as 300s, 30m or 1h30m"),
        }],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_and_written_in_their_shortest_form() {
        for (text, shortest) in
            [("300s", "5m"), ("1.5h", "1h30m"), ("1h0m5s", "1h5s"), ("0.25s", "0.25s"), ("0s", "0s")]
        {
            assert_eq!(text.parse::<Duration>().unwrap().to_string(), shortest);
        }
    }

    #[test]
    fn anything_else_is_refused_with_an_example() {
        for text in ["", "5", "5 m", "-5m", "1d", "m", "1e3s", "1.s", "5ms", "9999999h", "5mé", "infs"] {
            let error = text.parse::<Duration>().unwrap_err().to_string();
            assert!(error.contains("such as 300s"), "{text}: {error}");
        }
    }
}
