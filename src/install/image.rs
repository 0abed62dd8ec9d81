//! An image reference, as `--image` takes it.

use std::{fmt, str::FromStr};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const LONGEST_NAME: usize = 255;
const LONGEST_TAG: usize = 128;

#[derive(Clone, Debug)]
pub struct Image {
    name: String,
    tag: Option<String>,
    digest: Option<String>,
}

impl Image {
    /// The architecture that its name or its tag has as a word. quorate asks no registry.
    pub fn architecture(&self) -> Option<&'static str> {
        let path = self.name.rsplit('/').next().into_iter().chain(self.tag.as_deref());
        path.flat_map(|text| text.split(['-', '.'])).find_map(architecture_named)
    }

    /// The release that the tag names, if that is not the one whose manifests are built in.
    pub fn other_release(&self) -> Option<&str> {
        let release = self.tag.as_deref()?.trim_start_matches('v').split('-').next()?;
        let is_release = release.split('.').map(|part| part.parse::<u32>().is_ok()).eq([true; 3]);
        (is_release && VERSION.split('-').next() != Some(release)).then_some(release)
    }
}

/// As a Node's label spells it.
pub fn architecture_named(word: &str) -> Option<&'static str> {
    match word {
        "amd64" | "x86_64" => Some("amd64"),
        "arm64" | "aarch64" => Some("arm64"),
        "ppc64le" | "powerpc64" => Some("ppc64le"),
        "s390x" => Some("s390x"),
        _ => None,
    }
}

/// The errors do not quote the text, which may hold control codes.
impl FromStr for Image {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.contains("://") {
            return Err("leave out the scheme, as in registry.example.com/quorate:TAG");
        }
        let (rest, digest) = text.split_once('@').map_or((text, None), |(rest, it)| (rest, Some(it)));
        // A colon before a slash is the registry's port.
        let tagged = rest.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let (name, tag) = tagged.map_or((rest, None), |(name, tag)| (name, Some(tag)));
        if !is_name(name) {
            return Err("write a registry and a lower-case path, as in registry.example.com/quorate:TAG");
        }
        if tag.is_some_and(|tag| tag.len() > LONGEST_TAG || !is_word(tag, "._-")) {
            return Err("a tag has 1 to 128 letters, digits, dots, dashes and underscores");
        }
        if digest.is_some_and(|digest| !is_digest(digest)) {
            return Err("a digest is sha256: and 64 hexadecimal digits, or sha512: and 128");
        }
        // A bare name would mean `latest`, which need not fit these manifests.
        let tag = tag.or(digest.is_none().then_some(VERSION));
        Ok(Self { name: name.into(), tag: tag.map(Into::into), digest: digest.map(Into::into) })
    }
}

fn is_word(text: &str, marks: &str) -> bool {
    !text.is_empty()
        && !text.starts_with(['.', '-', ':'])
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || marks.contains(letter))
}

fn is_name(name: &str) -> bool {
    let (registry, path) = name.split_once('/').map_or((None, name), |(first, path)| (Some(first), path));
    name.len() <= LONGEST_NAME
        && registry.is_none_or(|registry| is_word(registry, "._-:[]"))
        && path.split('/').all(|part| is_word(part, "._-") && part == part.to_lowercase())
}

fn is_digest(digest: &str) -> bool {
    digest.split_once(':').is_some_and(|(algorithm, hex)| {
        matches!((algorithm, hex.len()), ("sha256", 64) | ("sha512", 128))
            && hex.chars().all(|digit| matches!(digit, '0'..='9' | 'a'..='f'))
    })
}

impl fmt::Display for Image {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.name)?;
        self.tag.iter().try_for_each(|tag| write!(out, ":{tag}"))?;
        self.digest.iter().try_for_each(|digest| write!(out, "@{digest}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_is_kept_and_a_bare_name_gets_this_release() {
        let digest = format!("sha256:{}", "0a".repeat(32));
        let (pinned, both) = (format!("r.example/q@{digest}"), format!("r.example/q:v1@{digest}"));
        for text in ["quorate:dev", "r.example:5000/a/b_c:1.2-RC", "[fd00::1]:5000/q:1", &pinned, &both] {
            assert_eq!(text.parse::<Image>().unwrap().to_string(), text);
        }
        let bare: Image = "r.example:5000/q".parse().unwrap();
        assert_eq!(bare.to_string(), format!("r.example:5000/q:{VERSION}"));
    }

    #[test]
    fn what_is_no_reference_is_refused_with_the_part_that_is_wrong() {
        for (text, part) in [
            ("", "path"),
            ("r.example/Quorate", "lower-case"),
            ("r.example//q", "path"),
            ("q\n  command: [sh]", "path"),
            ("q:1\nkind", "tag"),
            ("q:\u{1b}[2J", "tag"),
            ("q:", "tag"),
            ("q@sha256:abc", "digest"),
            ("docker://r.example/q", "scheme"),
        ] {
            assert!(text.parse::<Image>().unwrap_err().contains(part), "{text:?}");
        }
    }

    #[test]
    fn only_a_tag_that_names_another_release_counts_as_one() {
        let other =
            |tag: &str| format!("q:{tag}").parse::<Image>().unwrap().other_release().map(String::from);
        assert_eq!(other("v99.0.1-arm64").as_deref(), Some("99.0.1"));
        assert_eq!([other(VERSION), other(&format!("v{VERSION}-3")), other("nightly")], [None, None, None]);
    }
}
