//! SGD, AdamW and Muon over plain tensors, since libtorch's own optimisers cannot be saved through `tch`.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

use crate::{
    net::{Param, Role},
    recipe::{Fraction, any_case},
};

const LONGEST_GRADIENT: f64 = 10.0;
const ADAM_SQUARE_DECAY: f64 = 0.99;
/// The share of the learning rate that is left at the last step.
const FINAL_RATE: f64 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    Sgd,
    Adamw,
    /// Orthogonalised momentum for hidden kernels, and AdamW for the rest.
    Muon,
}

/// The `[optimiser]` table of a recipe.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    #[serde(deserialize_with = "any_case")]
    pub method: Method,
    pub learning_rate: Fraction,
    pub momentum: Fraction,
    pub weight_decay: Fraction,
    /// Epochs over which the rate rises from nothing.
    pub warmup_epochs: u16,
    /// The last share of the run, over which the rate falls.
    pub cooldown: Fraction,
}

impl Settings {
    /// The learning rate after `epoch` of `epochs`.
    pub fn rate(&self, epoch: f64, epochs: f64) -> f64 {
        let rising = (epoch / f64::from(self.warmup_epochs)).min(1.0);
        let falling = ((1.0 - epoch / epochs) / self.cooldown.get()).min(1.0);
        self.learning_rate.get() * rising * (FINAL_RATE + (1.0 - FINAL_RATE) * falling)
    }
}

pub struct Optimiser {
    settings: Settings,
    /// The type in which Muon multiplies matrices.
    kind: Kind,
    slots: Vec<Slot>,
}

/// One tensor and what is remembered of its gradients.
struct Slot {
    name: String,
    weights: Tensor,
    method: Method,
    decays: bool,
    momentum: Tensor,
    /// The running mean of the squared gradient, for AdamW.
    square: Option<Tensor>,
}

impl Optimiser {
    pub fn new<'a>(settings: Settings, params: impl Iterator<Item = &'a Param>, kind: Kind) -> Self {
        let slots = params.map(|param| {
            let depthwise = param.tensor.size().get(1) == Some(&1);
            let method = match settings.method {
                Method::Muon if param.role != Role::Hidden || depthwise => Method::Adamw,
                method => method,
            };
            Slot {
                name: param.name.clone(),
                weights: param.tensor.shallow_clone(),
                method,
                decays: param.role != Role::Offset,
                momentum: param.tensor.zeros_like(),
                square: (method == Method::Adamw).then(|| param.tensor.zeros_like()),
            }
        });
        Self { settings, kind, slots: slots.collect() }
    }

    /// What a checkpoint must hold.
    pub fn state(&self) -> impl Iterator<Item = (String, &Tensor)> {
        self.slots.iter().flat_map(|slot| {
            let square = slot.square.as_ref().map(|square| (format!("square.{}", slot.name), square));
            [(format!("momentum.{}", slot.name), &slot.momentum)].into_iter().chain(square)
        })
    }

    /// Takes step number `step`, counted from 1, against each parameter's gradient.
    ///
    /// Call it on the [`workers`](crate::learner::workers), or each of rayon's threads takes all of libtorch's.
    pub fn step(&mut self, gradients: Vec<Tensor>, rate: f64, step: u64) {
        let length = Tensor::stack(&gradients.iter().map(Tensor::norm).collect::<Vec<_>>(), 0).norm();
        let clip = (LONGEST_GRADIENT / length.double_value(&[])).min(1.0);
        let (beta, decay) = (self.settings.momentum.get().min(0.999), self.settings.weight_decay.get());

        self.slots.par_iter_mut().zip(gradients).with_max_len(1).for_each(|(slot, gradient)| {
            let _guard = tch::no_grad_guard();
            let gradient = gradient.contiguous() * clip;
            let decay = if slot.decays { decay } else { 0.0 };
            let change = if slot.method == Method::Sgd {
                let gradient = gradient + &slot.weights * decay;
                slot.momentum *= beta;
                slot.momentum += &gradient;
                gradient + &slot.momentum * beta
            } else {
                let _ = slot.momentum.lerp_(&gradient, 1.0 - beta);
                if decay > 0.0 {
                    slot.weights *= 1.0 - rate * decay;
                }
                if let Some(square) = &mut slot.square {
                    let _ = square.lerp_(&gradient.square(), 1.0 - ADAM_SQUARE_DECAY);
                    let filled = |beta: f64| 1.0 - beta.powf(step as f64);
                    &slot.momentum / (((&*square / filled(ADAM_SQUARE_DECAY)).sqrt() + 1e-8) * filled(beta))
                } else {
                    orthogonalised(&gradient.lerp(&slot.momentum, beta), self.kind)
                }
            };
            slot.weights -= change * rate;
        });
    }
}

/// Evens out the singular values of each kernel by Newton–Schulz iteration, and scales it like an AdamW step.
fn orthogonalised(kernels: &Tensor, kind: Kind) -> Tensor {
    const COEFFICIENTS: (f64, f64, f64) = (3.4445, -4.775, 2.0315);
    let shape = kernels.size();
    let (outputs, inputs) = (shape[shape.len() - 4], shape.iter().rev().take(3).product::<i64>());
    let wide = |x: Tensor| if outputs > inputs { x.transpose(1, 2) } else { x };
    let matrices = wide(kernels.view([-1, outputs, inputs]));
    let mut x = (&matrices / (matrices.norm_scalaropt_dim(2, [1, 2], true) + 1e-12)).to_kind(kind);
    for _ in 0..5 {
        let gram = x.bmm(&x.transpose(1, 2));
        let polynomial = gram.baddbmm(&gram, &gram, COEFFICIENTS.1, COEFFICIENTS.2);
        x = x.baddbmm(&polynomial, &x, COEFFICIENTS.0, 1.0);
    }
    wide(x).reshape(shape).to_kind(Kind::Float) * (0.2 * (outputs.max(inputs) as f64).sqrt())
}
