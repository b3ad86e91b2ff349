//! What training minimises: box overlap, classification and distribution focal losses, on each head.

mod assign;
mod class;
mod overlap;

use anyhow::Result;
use assign::Judged;
pub use assign::{Candidate, Positive};
pub use class::{ClassLoss, Power, rarities};
pub use overlap::BoxLoss;
use overlap::Pairs;
use serde::{Deserialize, Serialize};
use tch::{Device, Kind, Tensor};

use crate::{
    data::Label,
    net::{self, Anchors, Answers, BINS, Eager, Prediction},
    recipe::{Fraction, any_case},
};

/// The weights of the box, class and distribution losses.
const GAINS: [f32; 3] = [7.5, 0.5, 1.5];
const LEAD_ANCHORS: usize = 10;
const AUXILIARY_ANCHORS: usize = 13;
const AUXILIARY_WEIGHT: f64 = 0.25;

/// The `[loss]` table of a recipe.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Criterion {
    /// The box loss.
    #[serde(rename = "box", deserialize_with = "any_case")]
    pub box_loss: BoxLoss,
    /// γ in the factor (1 − IoU)^γ, which favours hard boxes. 0 turns it off.
    pub focal: Fraction,
    /// The class loss.
    #[serde(deserialize_with = "any_case")]
    pub class: ClassLoss,
    /// The longer side, in pixels, from which an animal is also learnt by anchors of its own at the coarsest level.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coarse_from: Option<u16>,
    /// CQFL's power on a class's rarity.
    pub alpha: Power,
    /// CQFL's power on a score's error.
    pub beta: Power,
}

impl Default for Criterion {
    fn default() -> Self {
        Self {
            box_loss: BoxLoss::Ciou,
            focal: Fraction::ZERO,
            class: ClassLoss::Bce,
            coarse_from: None,
            alpha: Power::ONE,
            beta: Power::ONE,
        }
    }
}

/// The loss of one batch.
pub struct Loss {
    /// The box, class and distribution losses, with their gains.
    pub parts: Tensor,
    /// The lead head's assignment.
    pub positives: Vec<Positive>,
}

impl Criterion {
    /// Compares the heads' predictions with each picture's labels. Only CQFL reads the classes' [`rarities`].
    pub fn loss(
        &self,
        Answers { lead, auxiliary, .. }: &Answers<Tensor>,
        anchors: &Anchors,
        labels: &[Vec<Label>],
        rarities: &[f32],
    ) -> Result<Loss> {
        let candidates = assign::candidates(anchors, labels, self.coarse_from);
        let judged = tch::no_grad(|| judge(lead, anchors, &candidates))?;
        let positives = assign::assign(&judged, LEAD_ANCHORS);
        let mut parts = self.head_loss(lead, anchors, &positives, rarities);
        if let Some(auxiliary) = auxiliary {
            let coarse = assign::assign(&judged, AUXILIARY_ANCHORS);
            parts += self.head_loss(auxiliary, anchors, &coarse, rarities) * AUXILIARY_WEIGHT;
        }
        Ok(Loss { parts, positives })
    }

    fn head_loss(
        &self,
        head: &Prediction<Tensor>,
        anchors: &Anchors,
        positives: &[Positive],
        rarities: &[f32],
    ) -> Tensor {
        let device = head.classes.device();
        let chosen = Rows::new(head, anchors, positives.iter().map(|positive| positive.candidate));
        let weights = column(positives.iter().map(|positive| positive.target), device);

        let logits = head.classes.to_kind(Kind::Float).flatten(0, -1);
        let targets = logits.zeros_like().index_copy(0, &chosen.class_cells, &weights);
        let class_loss = self.class_loss(&logits, &targets, rarities);

        let pairs = chosen.pairs();
        let hardness = (1.0_f64 - pairs.iou.detach()).clamp_min(0.0).pow_tensor_scalar(self.focal.get());
        let box_loss = (pairs.loss(self.box_loss) * hardness).dot(&weights);

        // Cross-entropy with the two bins on either side of the true distance, each by its nearness.
        let distances = ((&chosen.targets - &chosen.origins) / &chosen.steps).clamp(0.0, BINS as f64 - 1.01);
        let nearness = (1.0_f64 - (distances.unsqueeze(2) - Tensor::arange(BINS, (Kind::Float, device))).abs()).relu();
        let surprise = -chosen.distances.view([-1, 4, BINS]).log_softmax(2, Kind::Float) * nearness;
        let distribution_loss = (surprise.sum_dim_intlist([1, 2].as_slice(), false, None) / 4.0).dot(&weights);

        let total_weight = positives.iter().map(|positive| positive.target).sum::<f32>().max(1.0);
        Tensor::stack(&[box_loss, class_loss, distribution_loss], 0)
            * column(GAINS.map(|gain| gain / total_weight), device)
    }
}

fn column<T: tch::kind::Element>(values: impl IntoIterator<Item = T>, device: Device) -> Tensor {
    Tensor::from_slice(&Vec::from_iter(values)).to_device(device)
}

/// A head's predictions at chosen anchors, beside their targets.
struct Rows {
    distances: Tensor,
    origins: Tensor,
    steps: Tensor,
    targets: Tensor,
    /// Where each target's class lies in the flattened class logits.
    class_cells: Tensor,
}

impl Rows {
    fn new(head: &Prediction<Tensor>, anchors: &Anchors, chosen: impl Iterator<Item = Candidate> + Clone) -> Self {
        let (device, classes) = (head.classes.device(), head.classes.size()[2]);
        let rows = column(chosen.clone().map(|one| one.row as i64), device);
        let places = rows.remainder(anchors.points.len() as i64);
        Self {
            distances: head.distances.flatten(0, 1).index_select(0, &rows).to_kind(Kind::Float),
            origins: anchors.origins.index_select(0, &places),
            steps: anchors.steps.index_select(0, &places),
            targets: column(chosen.clone().flat_map(|one| one.label.rect.edges()), device).view([-1, 4]),
            class_cells: rows * classes + column(chosen.map(|one| one.label.class as i64), device),
        }
    }

    fn pairs(&self) -> Pairs {
        let device = self.distances.device();
        let boxes = net::boxes(&mut { Eager::EXACT }, &self.distances.unsqueeze(0), &self.origins, &self.steps, device);
        Pairs::new(&boxes.squeeze_dim(0), &self.targets)
    }
}

fn judge(lead: &Prediction<Tensor>, anchors: &Anchors, candidates: &[Candidate]) -> Result<Vec<Judged>> {
    let rows = Rows::new(lead, anchors, candidates.iter().copied());
    let scores = Vec::<f32>::try_from(lead.classes.take(&rows.class_cells).to_kind(Kind::Float).sigmoid())?;
    let overlaps = Vec::<f32>::try_from((1.0_f64 - rows.pairs().loss(BoxLoss::Ciou)).relu())?;
    let judged = candidates.iter().zip(scores).zip(overlaps);
    Ok(judged.map(|((&candidate, score), overlap)| Judged { candidate, score, overlap }).collect())
}
