//! What a size's name says of it. Clouds name their sizes by rule, so this needs no catalogue.

use super::Platform;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    Amd64,
    Arm64,
    S390x,
}

impl Architecture {
    fn arm_if(is_arm: bool) -> Self {
        if is_arm { Self::Arm64 } else { Self::Amd64 }
    }

    /// As a Node's label spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Amd64 => "amd64",
            Self::Arm64 => "arm64",
            Self::S390x => "s390x",
        }
    }
}

/// What is known of a size.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    pub cpus: Option<f64>,
    pub gib: Option<f64>,
    pub architecture: Option<Architecture>,
}

impl Shape {
    fn of(cpus: f64, gib_per_cpu: Option<f64>, is_arm: bool) -> Self {
        let (gib, architecture) = (gib_per_cpu.map(|ratio| ratio * cpus), Architecture::arm_if(is_arm));
        Self { cpus: Some(cpus), gib, architecture: Some(architecture) }
    }
}

/// None for a name that fits no rule.
pub(super) fn shape_named(platform: Platform, name: &str) -> Option<Shape> {
    match platform {
        Platform::Aws => aws(name),
        Platform::Azure => azure(name),
        Platform::Gcp => gcp(name),
        Platform::IbmCloud => ibm(name),
        _ => None,
    }
}

fn split_at_digit(text: &str) -> (&str, &str) {
    text.split_at(text.find(|letter: char| letter.is_ascii_digit()).unwrap_or(text.len()))
}

fn split_after_digits(text: &str) -> (&str, &str) {
    text.split_at(text.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(text.len()))
}

const AWS_SERIES: &[&str] = &[
    "a", "c", "d", "dl", "f", "g", "gr", "h", "hpc", "i", "im", "inf", "is", "m", "mac", "mac-m", "p", "r",
    "t", "trn", "u", "u-", "vt", "x", "z",
];

/// Reads names such as `m7gd.2xlarge`: a series, a generation, options and a size.
fn aws(name: &str) -> Option<Shape> {
    let (family, size) = name.split_once('.')?;
    let (series, rest) = split_at_digit(family);
    let (generation, options) = split_after_digits(rest);
    let generation: u32 = generation.parse().ok().filter(|_| AWS_SERIES.contains(&series))?;
    // A key that was struck twice is the usual slip. Series u has its terabytes where the others have a generation.
    let is_doubled = |pair: &[u8]| pair[0] == pair[1] && pair[0].is_ascii_alphabetic();
    if (generation > 10 && series != "u-") || options.as_bytes().windows(2).any(is_doubled) {
        return None;
    }
    let is_arm = options.starts_with('g') || series == "a" || (series.starts_with("mac") && family != "mac1");
    let cpus = match size {
        _ if size.starts_with("metal") => {
            return Some(Shape { architecture: Some(Architecture::arm_if(is_arm)), ..Shape::default() });
        }
        "nano" | "micro" | "small" | "medium" | "large" => 2.0,
        "xlarge" => 4.0,
        _ => 4.0 * f64::from(size.strip_suffix("xlarge")?.parse::<u16>().ok()?),
    };
    let ratio = match (series, generation, options) {
        ("m", 2, _) => return Some(Shape::of(cpus / 2.0, Some(8.55), is_arm)),
        ("c", ..=4, _) => Some(1.875),
        ("m", ..=3, _) => Some(3.75),
        ("c", 5, "n") => Some(2.625),
        ("a" | "c", ..) | ("inf", 1, _) | ("g", 5, "g") => Some(2.0),
        ("m" | "t", ..) => Some(4.0),
        ("r", ..) => Some(8.0),
        _ => None,
    };
    Some(Shape::of(cpus, ratio, is_arm))
}

/// Reads names such as `Standard_D8ls_v5`: a family, a number, features and a version.
fn azure(name: &str) -> Option<Shape> {
    let name = name.to_ascii_lowercase();
    let mut parts = name.strip_prefix("standard_")?.split('_');
    let (family, rest) = split_at_digit(parts.next()?);
    let version: u32 = parts.find_map(|part| part.strip_prefix('v')?.parse().ok()).unwrap_or(1);
    let (number, features) = split_after_digits(rest);
    let (number, is_arm) = (number.parse::<u16>().ok()?, features.contains('p'));
    if let Some(constrained) = features.strip_prefix('-') {
        return Some(Shape::of(split_after_digits(constrained).0.parse().ok()?, None, is_arm));
    }
    // In the oldest families, the number is a rank and not a count of vCPUs.
    let by_rank = |first: u16, cpus: f64, ratio| {
        Some(Shape::of(cpus * 2f64.powi((number - first).into()), Some(ratio), is_arm))
    };
    let ratio = match (family, version, number) {
        ("d" | "ds", ..=2, 1..=5) | ("a", 1, 1..=4) => {
            return by_rank(1, 1.0, if family == "a" { 1.75 } else { 3.5 });
        }
        ("d" | "ds", ..=2, 11..=14) => return by_rank(11, 2.0, 7.0),
        ("g" | "gs", _, 1..=5) => return by_rank(1, 2.0, 14.0),
        ("a", 1, 5..=7) => return by_rank(5, 2.0, 7.0),
        ("d" | "ds", ..=2, _) | ("a", 1, _) => return None,
        ("a", ..) if !features.contains('m') => Some(2.0),
        ("f", ..=2, _) => Some(2.0),
        ("b" | "d" | "f", ..) if features.contains('l') => Some(2.0),
        ("nv", 4, _) if features.starts_with('a') => Some(3.5),
        ("d", ..) => Some(4.0),
        ("e", ..) => Some(8.0),
        _ if family.len() <= 3 && family.starts_with(['a', 'b', 'd', 'e', 'f', 'h', 'l', 'm', 'n']) => None,
        _ => return None,
    };
    Some(Shape::of(number.into(), ratio, is_arm))
}

/// Reads names such as `n2-standard-8` and `n2-custom-8-32768`.
fn gcp(name: &str) -> Option<Shape> {
    let parts: Vec<_> = name.split('-').collect();
    let is_arm = matches!(parts[..], ["t2a" | "c4a" | "n4a" | "a4x", ..]);
    match parts[..] {
        [_, "micro" | "small" | "medium"] => Some(Shape::of(2.0, None, is_arm)),
        ["custom", cpus, mib, ..] | [_, "custom", cpus, mib, ..] => {
            let gib = f64::from(mib.parse::<u32>().ok()?) / 1024.0;
            Some(Shape { gib: Some(gib), ..Shape::of(cpus.parse::<u16>().ok()?.into(), None, is_arm) })
        }
        [series, class, cpus, ..] => {
            let ratio = match (series, class) {
                ("n1", "highcpu") => Some(0.9),
                ("n2" | "n2d" | "e2", "highcpu") => Some(1.0),
                (_, "highcpu") => Some(2.0),
                (_, "standard") => Some(4.0),
                (_, "highmem") => Some(8.0),
                (_, "megamem" | "ultramem" | "hypermem") => None,
                _ => return None,
            };
            Some(Shape::of(cpus.parse::<u16>().ok()?.into(), ratio, is_arm))
        }
        _ => None,
    }
}

/// Reads names such as `bx2-4x16`.
fn ibm(name: &str) -> Option<Shape> {
    let mut numbers =
        name.rsplit_once('-')?.1.split('x').map(|number| number.parse::<u32>().ok().map(f64::from));
    let architecture = match name.get(1..2) {
        Some("x") => Some(Architecture::Amd64),
        Some("z") => Some(Architecture::S390x),
        _ => None,
    };
    Some(Shape { cpus: Some(numbers.next()??), gib: numbers.next()?, architecture })
}
