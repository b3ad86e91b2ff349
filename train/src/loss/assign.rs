//! Task-aligned assignment: each animal is learnt by the anchors that already predict it best.

use std::collections::BTreeMap;

use vision::Rect;

use crate::{data::Label, net::Anchors};

const SCORE_POWER: f32 = 0.5;
const OVERLAP_POWER: i32 = 6;
/// Smaller boxes are searched as if they were this big, so that each holds some anchor.
const SMALLEST_SEARCH: f32 = 16.0;

/// An anchor that lies inside an animal's box.
#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    /// The anchor's row, counting through the whole batch.
    pub row: usize,
    /// The same for all the anchors that compete for one animal, and rising through the batch.
    pub animal: usize,
    /// That animal's label.
    pub label: Label,
}

/// A candidate, and how well the network predicts its animal there.
#[derive(Clone, Copy)]
pub(super) struct Judged {
    pub candidate: Candidate,
    pub score: f32,
    pub overlap: f32,
}

/// An anchor that is to learn an animal.
#[derive(Clone, Copy, Debug)]
pub struct Positive {
    /// The anchor and its animal.
    pub candidate: Candidate,
    /// The score to learn, which also weighs its box.
    pub target: f32,
}

impl Judged {
    fn alignment(&self) -> f32 {
        self.score.powf(SCORE_POWER) * self.overlap.powi(OVERLAP_POWER)
    }
}

/// Every anchor inside every box, grouped by animal.
///
/// A level that loses every contest early on is never taught, and so never wins one. On small samples that is the
/// coarsest. So an animal of `coarse_from` pixels or more counts as two, and that level has the second to itself.
pub(super) fn candidates(anchors: &Anchors, labels: &[Vec<Label>], coarse_from: Option<u16>) -> Vec<Candidate> {
    let Anchors { points, first_coarse, .. } = anchors;
    let animals =
        labels.iter().enumerate().flat_map(|(picture, labels)| labels.iter().map(move |label| (picture, label)));
    let mut found = Vec::new();
    for (number, (picture, &label)) in animals.enumerate() {
        let rect = label.rect;
        let search = Rect::around(rect.centre(), rect.width().max(SMALLEST_SEARCH), rect.height().max(SMALLEST_SEARCH));
        let large = coarse_from.is_some_and(|side| rect.width().max(rect.height()) >= side.into());
        for (anchor, &[x, y]) in points.iter().enumerate() {
            if search.x0 < x && x < search.x1 && search.y0 < y && y < search.y1 {
                let animal = 2 * number + usize::from(large && anchor >= *first_coarse);
                found.push(Candidate { row: picture * points.len() + anchor, animal, label });
            }
        }
    }
    found
}

/// Gives each animal its `top` best-aligned anchors, in order of row.
pub(super) fn assign(judged: &[Judged], top: usize) -> Vec<Positive> {
    let mut owners: BTreeMap<usize, (&Judged, bool)> = BTreeMap::new();
    for animal in judged.chunk_by(|a, b| a.candidate.animal == b.candidate.animal) {
        let mut ranked: Vec<_> = animal.iter().map(|one| (one.alignment(), one)).filter(|one| one.0 > 0.0).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        for &(_, one) in ranked.iter().take(top) {
            owners.entry(one.candidate.row).and_modify(|(_, contested)| *contested = true).or_insert((one, false));
        }
    }
    // An anchor that two animals want goes to whichever its box fits best.
    for one in judged {
        if let Some((owner, true)) = owners.get_mut(&one.candidate.row)
            && one.overlap > owner.overlap
        {
            *owner = one;
        }
    }

    // Scale each animal's alignments so that the best equals its best overlap.
    let mut peaks = vec![(0f32, 0f32); judged.last().map_or(0, |last| last.candidate.animal + 1)];
    for (owner, _) in owners.values() {
        let (alignment, overlap) = &mut peaks[owner.candidate.animal];
        (*alignment, *overlap) = (alignment.max(owner.alignment()), overlap.max(owner.overlap));
    }
    let positive = |(owner, _): (&Judged, bool)| {
        let (alignment, overlap) = peaks[owner.candidate.animal];
        Positive { candidate: owner.candidate, target: owner.alignment() * overlap / (alignment + 1e-9) }
    };
    owners.into_values().map(positive).collect()
}

#[cfg(test)]
mod tests {
    use tch::Device;
    use vision::Size;

    use super::*;

    #[test]
    fn a_coarse_level_that_always_loses_still_learns_large_animals_if_asked() {
        let anchors = Anchors::new(Size::new(256, 192), Device::Cpu);
        let [small, large] = [Rect::new(0.0, 0.0, 100.0, 60.0), Rect::new(60.0, 70.0, 250.0, 190.0)];
        let labels = [[small, large].map(|rect| Label { class: 0, rect }).into()];
        let coarse = |candidate: &Candidate| candidate.row >= anchors.first_coarse;
        for (coarse_from, expected) in [(None, 0), (Some(191), 0), (Some(128), 10)] {
            let judge =
                |candidate| Judged { candidate, score: if coarse(&candidate) { 1e-4 } else { 0.5 }, overlap: 0.8 };
            let positives =
                assign(&Vec::from_iter(candidates(&anchors, &labels, coarse_from).into_iter().map(judge)), 10);
            let (taught, finer): (Vec<&Positive>, Vec<_>) = positives.iter().partition(|one| coarse(&one.candidate));
            assert_eq!((taught.len(), finer.len()), (expected, 20), "{coarse_from:?}");
            assert!(taught.iter().all(|one| one.candidate.label.rect == large && one.target > 0.79));
        }
    }
}
