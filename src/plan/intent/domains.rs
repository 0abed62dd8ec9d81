//! Spreads the slots evenly over the failure domains, with the fewest moves.

use std::collections::BTreeMap;

/// Where one slot stands.
pub struct SlotDomains<'a> {
    pub slot: u8,
    /// The domains that its masters are in, the oldest master's first.
    pub is_in: Vec<&'a str>,
    /// The domain that its set was last given.
    pub was_given: Option<&'a str>,
    pub is_healthy: bool,
}

pub type Assignment<'a> = BTreeMap<u8, &'a str>;

/// The order of `domains` plays no part.
pub fn assign<'a>(domains: &[&'a str], slots: &[SlotDomains<'a>]) -> Assignment<'a> {
    let mut domains = domains.to_vec();
    domains.sort_unstable();
    let spread = Spread { domains: &domains, slots: slots.len() };
    let fresh = spread.fewest_moves(slots);

    // Among answers that are as good, the last one stands, or a master's health could redirect a move under way.
    let earlier: Assignment = slots.iter().filter_map(|place| Some((place.slot, place.was_given?))).collect();
    let moves = |assignment: &Assignment| {
        slots.iter().filter(|it| !assignment.get(&it.slot).is_some_and(|to| it.is_in.contains(to))).count()
    };
    if spread.is_even(&earlier) && moves(&earlier) <= moves(&fresh) { earlier } else { fresh }
}

struct Spread<'s, 'a> {
    domains: &'s [&'a str],
    slots: usize,
}

impl<'a> Spread<'_, 'a> {
    fn is_even(&self, assignment: &Assignment) -> bool {
        let loads = || self.domains.iter().map(|domain| load(assignment, domain));
        loads().sum::<usize>() == self.slots && loads().max() <= loads().min().map(|least| least + 1)
    }

    /// Gives every slot that can stay its place, and the others the emptiest domains. A dead master is
    /// replaced anyway, so it is the first to give way.
    fn fewest_moves(&self, slots: &[SlotDomains<'a>]) -> Assignment<'a> {
        let mut slots: Vec<_> = slots.iter().collect();
        slots.sort_by_key(|place| (!place.is_healthy, place.is_in.len(), place.slot));
        let Some(share) = self.slots.checked_div(self.domains.len()) else { return Assignment::new() };
        let mut assignment = Assignment::new();
        for (limit, mut places) in [(share, self.slots), (share + 1, self.slots % self.domains.len())] {
            for place in &slots {
                let has_room = |domain: &&&str| load(&assignment, domain) < limit;
                if let Some(domain) = place
                    .is_in
                    .iter()
                    .find(has_room)
                    .filter(|_| places > 0 && !assignment.contains_key(&place.slot))
                {
                    assignment.insert(place.slot, domain);
                    places -= 1;
                }
            }
        }
        slots.sort_by_key(|place| place.slot);
        for place in slots {
            if let Some(emptiest) = self.domains.iter().min_by_key(|domain| load(&assignment, domain)) {
                assignment.entry(place.slot).or_insert(emptiest);
            }
        }
        assignment
    }
}

fn load(assignment: &Assignment, domain: &str) -> usize {
    assignment.values().filter(|given| **given == domain).count()
}

#[derive(Debug, PartialEq)]
pub enum Imbalance<'a> {
    /// Losing this domain would cost quorum, though it need not.
    Majority { domain: &'a str, masters: usize },
    /// These masters are not in their slots' domains.
    Misplaced(Vec<&'a str>),
}

/// `masters` has each one's name, where it is and where it should be.
pub fn imbalance<'a>(
    domains: usize,
    masters: &[(&'a str, Option<&'a str>, Option<&'a str>)],
) -> Option<Imbalance<'a>> {
    let in_domain = |domain: &str| masters.iter().filter(|(_, is_in, _)| *is_in == Some(domain)).count();
    let crowded = masters
        .iter()
        .filter_map(|(_, is_in, _)| *is_in)
        .find(|domain| in_domain(domain) > masters.len() / 2);
    if let Some(domain) = crowded.filter(|_| domains >= 3) {
        return Some(Imbalance::Majority { domain, masters: in_domain(domain) });
    }
    let misplaced: Vec<_> =
        masters.iter().filter(|(_, is_in, given)| is_in != given).map(|(name, _, _)| *name).collect();
    (!misplaced.is_empty()).then_some(Imbalance::Misplaced(misplaced))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each slot's domain, from where each one is. A capital letter is a dead master.
    fn spread(domains: &str, is_in: &str, was_given: &str) -> String {
        let lower = is_in.to_lowercase();
        let place = |(slot, letter): (usize, char)| SlotDomains {
            slot: slot as u8,
            is_in: Some(&lower[slot..=slot]).filter(|domain| domains.contains(domain)).into_iter().collect(),
            was_given: was_given.get(slot..=slot),
            is_healthy: letter.is_lowercase(),
        };
        let names: Vec<_> = (0..domains.len()).map(|index| &domains[index..=index]).collect();
        assign(&names, &is_in.char_indices().map(place).collect::<Vec<_>>()).into_values().collect()
    }

    fn words(letters: &str, length: usize) -> Vec<String> {
        (0..length).fold(vec![String::new()], |words, _| {
            words
                .iter()
                .flat_map(|word| letters.chars().map(move |letter| format!("{word}{letter}")))
                .collect()
        })
    }

    #[test]
    fn every_placement_of_three_or_five_masters_is_spread_evenly_with_the_fewest_moves() {
        for (domains, slots) in
            [("a", 3), ("ab", 3), ("abc", 3), ("abcd", 3), ("ab", 5), ("abc", 5), ("abcd", 5)]
        {
            let is_even = |word: &String| {
                let loads: Vec<_> = domains.chars().map(|domain| word.matches(domain).count()).collect();
                loads.iter().max().unwrap() - loads.iter().min().unwrap() <= 1
            };
            let even: Vec<_> = words(domains, slots).into_iter().filter(is_even).collect();
            for before in words(&format!("{domains}x"), slots) {
                let moves = |after: &String| {
                    after.bytes().zip(before.bytes()).filter(|(to, from)| to != from).count()
                };
                let after = spread(domains, &before, "");
                assert!(even.contains(&after), "{before} to {after}");
                assert_eq!(Some(moves(&after)), even.iter().map(moves).min(), "{before} to {after}");
                assert_eq!(spread(&domains.chars().rev().collect::<String>(), &before, ""), after);
            }
        }
    }

    #[test]
    fn a_dead_master_gives_way_unless_a_move_is_already_decided() {
        assert_eq!(spread("abc", "aab", ""), "acb");
        assert_eq!(spread("abc", "Aab", ""), "cab");
        assert_eq!(spread("abc", "Aab", "acb"), "acb");
    }

    #[test]
    fn a_majority_in_one_domain_is_a_warning_only_where_it_can_be_avoided() {
        let masters = [("x", Some("a"), Some("a")), ("y", Some("a"), Some("a")), ("z", Some("b"), Some("b"))];
        assert_eq!(imbalance(2, &masters), None);
        assert_eq!(imbalance(3, &masters), Some(Imbalance::Majority { domain: "a", masters: 2 }));
    }
}
