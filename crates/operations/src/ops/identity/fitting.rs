//! Fitting lines of stored text into a budget of tokens, so that no long line crowds out
//! the other lines.

use meshnode_memory::quote::{quoted_within, tokens};

/// A generous guess at the length of a token, from which a text is cut down.
const CHARACTERS_PER_TOKEN: usize = 4;
/// The tokens that a line may take even if an equal share is smaller, since less says nothing.
const MIN_SHARE: usize = 60;

/// One line of a brief.
pub(super) struct Line {
    /// Our own opening words, which are never cut.
    pub head: String,
    /// The stored text that is quoted after the head. It may be empty, and may be cut.
    pub text: String,
}

impl Line {
    /// The line, with up to `characters` of its text.
    fn render(&self, mut characters: usize) -> String {
        if self.text.is_empty() {
            return format!("{}\n", self.head);
        }
        format!("{} {}\n", self.head, quoted_within(&self.text, &mut characters))
    }

    /// The line in at most `room` tokens, if its head fits.
    fn fit(&self, room: usize) -> Option<String> {
        let mut characters = self.text.len().min(room * CHARACTERS_PER_TOKEN);
        loop {
            let rendered = self.render(characters);
            if tokens(&rendered) <= room {
                return Some(rendered);
            }
            if characters == 0 {
                return None;
            }
            characters = characters * 9 / 10;
        }
    }
}

/// As much of `lines` as fits in `room` tokens, in their order.
pub(super) fn fit_lines(lines: &[Line], mut room: usize) -> String {
    // The shortest go first, so that what they leave of an equal share goes to the longer ones.
    let mut shortest_first: Vec<usize> = (0..lines.len()).collect();
    shortest_first.sort_by_key(|&index| lines[index].head.len() + lines[index].text.len());

    let mut fitted = vec![String::new(); lines.len()];
    for (done, index) in shortest_first.into_iter().enumerate() {
        let equal_share = room / (lines.len() - done);
        let share = equal_share.max(MIN_SHARE).min(room);
        if let Some(line) = lines[index].fit(share) {
            room -= tokens(&line);
            fitted[index] = line;
        }
    }
    fitted.concat()
}

#[test]
fn a_long_line_is_cut_and_leaves_room_for_a_later_one() {
    let lines = [
        Line { head: "Long:".to_owned(), text: "pears and plums ".repeat(500) },
        Line { head: "Short".to_owned(), text: String::new() },
    ];
    let fitted = fit_lines(&lines, 100);
    assert!(fitted.starts_with("Long: ") && fitted.ends_with("\nShort\n"), "{fitted}");
    assert_eq!(fit_lines(&lines, 0), "");
}
