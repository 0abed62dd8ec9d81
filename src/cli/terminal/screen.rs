//! Text for people. Every word passes through here, so none from a cluster or a file can steer a terminal.

use std::io::IsTerminal;

use comfy_table::{Table, presets};
use console::{Style, measure_text_width};
use textwrap::{WordSeparator, WordSplitter};

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Plain,
    Strong,
    Good,
    Caution,
    Bad,
}

pub struct Screen {
    text: String,
    width: usize,
    has_colour: bool,
}

impl Screen {
    pub fn new(width: usize, has_colour: bool) -> Self {
        Self { text: String::new(), width, has_colour }
    }

    pub fn for_standard_error(self) -> Self {
        Self { has_colour: self.has_colour && std::io::stderr().is_terminal(), ..self }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    pub fn heading(&mut self, text: &str) {
        self.gap();
        self.say(Tone::Strong, text);
    }

    pub fn say(&mut self, tone: Tone, text: &str) {
        self.hang(tone, "", text);
    }

    /// Wraps the text to the right of the lead. A word is never split, so that names can be copied.
    pub fn hang(&mut self, tone: Tone, lead: &str, text: &str) {
        let words: Vec<_> = text.split_whitespace().map(printable).collect();
        let indent = " ".repeat(measure_text_width(lead));
        let options = textwrap::Options::new(self.width)
            .initial_indent(lead)
            .subsequent_indent(&indent)
            .break_words(false)
            .word_separator(WordSeparator::AsciiSpace)
            .word_splitter(WordSplitter::NoHyphenation);
        textwrap::wrap(&words.join(" "), options).iter().for_each(|line| self.line(tone, line));
    }

    /// One line, as it is.
    pub fn line(&mut self, tone: Tone, text: &str) {
        let style = Style::new().force_styling(self.has_colour);
        let style = match tone {
            Tone::Strong => style.bold(),
            Tone::Good => style.green(),
            Tone::Caution => style.yellow(),
            Tone::Bad => style.red(),
            Tone::Plain => style,
        };
        self.text += &format!("{}\n", style.apply_to(printable(text.trim_end())));
    }

    /// Lines that were laid out with `columns`, each with its tone.
    pub fn lines(&mut self, lines: &[(Tone, String)]) {
        lines.iter().for_each(|(tone, line)| self.line(*tone, line));
    }

    pub fn fits(&self, lines: &[(Tone, String)]) -> bool {
        lines.iter().all(|(_, line)| measure_text_width(line) <= self.width)
    }
}

pub fn columns<const N: usize>(rows: impl IntoIterator<Item = (Tone, [String; N])>) -> Vec<(Tone, String)> {
    let (mut table, mut tones) = (Table::new(), Vec::new());
    for (tone, cells) in rows {
        table.add_row(cells.map(|cell| printable(&cell)));
        tones.push(tone);
    }
    table.load_style(presets::NOTHING).column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    let lines = table.lines().map(|line| line.trim_end().to_owned());
    tones.into_iter().chain(std::iter::repeat(Tone::Plain)).zip(lines).collect()
}

/// Control codes, and the marks that reorder or break a line.
pub fn is_unsafe(letter: char) -> bool {
    letter.is_control()
        || matches!(letter, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for letter in text.chars() {
        match is_unsafe(letter) {
            true => shown += &format!("\\u{:04x}", u32::from(letter)),
            false => shown.push(letter),
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_stays_on_its_line_and_wide_letters_keep_the_columns_straight() {
        let rows = [["a\n\x1b", "x"], ["東京", "y"]].map(|cells| (Tone::Plain, cells.map(String::from)));
        let lines: Vec<_> = columns(rows).into_iter().map(|(_, line)| line).collect();
        assert_eq!(lines, ["a\\u000a\\u001b  x", "東京           y"]);
        assert!(columns([(Tone::Plain, ["x".repeat(70_000), "y".into()])])[0].1.ends_with('y'));
    }

    #[test]
    fn a_name_is_never_split_however_narrow_the_screen() {
        let mut screen = Screen::new(3, false);
        screen.hang(Tone::Bad, "  - ", "master-0 is\x07");
        assert_eq!(screen.text(), "  - master-0\n    is\\u0007\n");
    }
}
