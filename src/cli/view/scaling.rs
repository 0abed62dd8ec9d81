//! The part of a preview that shows a change in the number of masters.

use crate::{
    cli::terminal::{Screen, Tone},
    plan::scale_preview::{Direction, ScalePreview, SlotChange, Tolerance},
};

pub fn draw(screen: &mut Screen, preview: &ScalePreview) {
    screen.heading(&format!("Slots to change, one at a time, which leaves {} masters:", preview.to));
    for (index, change) in preview.slots.iter().enumerate() {
        screen.hang(Tone::Plain, &format!("  {}. ", index + 1), &describe(change));
    }
    let Tolerance { before, during, after } = preview.tolerable_failures;
    let text = format!(
        "etcd can lose {before} of its voters now, {during} at the worst point on the way, and {after} afterwards. Each \
         step starts a revision, and while that restarts a member, it can lose one fewer."
    );
    screen.say(Tone::Plain, &text);
}

fn describe(SlotChange { slot, change, machine, zone, failure_domain }: &SlotChange) -> String {
    let place = match (zone.as_str(), failure_domain.as_str()) {
        ("", "") => String::new(),
        (zone, "") => format!(", in zone {zone}"),
        ("", domain) => format!(", in failure domain {domain}"),
        (zone, domain) => format!(", in zone {zone} (failure domain {domain})"),
    };
    match (change, machine.as_str()) {
        (Direction::Add, _) => format!("Add slot {slot}{place}."),
        (Direction::Retire, "") => format!("Retire slot {slot}, which has no master."),
        (Direction::Retire, machine) => format!("Retire slot {slot} and delete {machine}{place}."),
    }
}
