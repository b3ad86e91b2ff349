//! Turns samples into a gradient. On a CPU, copies of the network each take a part of the batch.
//!
//! In BF16, a nano network's operations are too brief to share: threads spend a quarter of their time waiting.

use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};
use tch::{Device, Kind, Tensor};

use crate::{
    data::Batch,
    evaluate::pictures,
    net::{Anchors, Eager, Mimic, Network, Param, Params},
    recipe::{Recipe, Stage},
};

/// The weight of the teacher's loss in a stage whose `distil` is 1.
const TEACHER_GAIN: f64 = 10.0;
/// Each part has batch norms of its own, which need company.
const SMALLEST_PART: usize = 8;

/// A network in training, with the layer that predicts the teacher's features if there is one.
pub struct Learner {
    pub network: Network,
    pub mimic: Option<Mimic>,
}

/// What decides a gradient but the weights and the samples.
pub struct Task<'a> {
    pub recipe: &'a Recipe,
    pub stage: Stage,
    pub rarities: &'a [f32],
    pub kind: Kind,
}

/// Sums over some samples.
pub struct Gradient {
    /// One for each of [`Learner::trainable`].
    pub tensors: Vec<Tensor>,
    /// The parts of the loss.
    pub losses: Vec<f64>,
    pub samples: usize,
}

impl Learner {
    pub fn new(recipe: &Recipe, classes: &[String], device: Device) -> Self {
        let network = Network::new(recipe.network, classes.into(), device);
        network.params.freeze(recipe.freeze);
        Self { network, mimic: recipe.distils().then(|| Mimic::new(device)) }
    }

    pub fn trainable(&self) -> impl Iterator<Item = &Param> {
        self.params().flat_map(Params::trainable)
    }

    fn params(&self) -> impl Iterator<Item = &Params> {
        [&self.network.params].into_iter().chain(self.mimic.iter().map(|mimic| &mimic.params))
    }

    /// The gradient on `parts`, of which this learner takes the first and its `twins` the rest.
    pub fn gradient(&mut self, twins: &mut [Self], task: &Task, parts: Vec<Batch>) -> Result<Gradient> {
        for twin in twins.iter() {
            twin.params().zip(self.params()).for_each(|(copy, own)| copy.approach(own, 1.0));
        }
        let learners: Vec<_> = [self].into_iter().chain(twins).collect();
        let gradients = learners.into_par_iter().zip(parts).map(|(learner, part)| learner.own_gradient(task, &part));
        // Added in a fixed order, so that a resumed run rounds as an unbroken one does.
        Ok(gradients.collect::<Result<Vec<_>>>()?.into_iter().reduce(Gradient::plus).expect("a batch has a part"))
    }

    fn own_gradient(&self, task: &Task, part: &Batch) -> Result<Gradient> {
        let (size, device, samples) = (task.stage.size.0, self.network.params.device(), part.labels.len());
        let eager = &mut Eager { training: true, kind: task.kind };
        let answers = self.network.predict(eager, &pictures(&part.pixels, size).to_device(device));
        let own = task.recipe.loss.loss(&answers, &Anchors::new(size, device), &part.labels, task.rarities)?.parts;
        let (mut loss, mut losses) = (own.sum(None), Vec::<f64>::try_from(own.detach())?);
        if let Some(mimic) = &self.mimic {
            let unexplained = mimic.loss(eager, &answers.neck, &part.lesson);
            losses.push(unexplained.double_value(&[]));
            loss += unexplained * (TEACHER_GAIN * task.stage.distil.get());
        }
        ensure!(losses.iter().all(|loss| loss.is_finite()), "the loss is no longer finite: lower the learning rate");
        let tensors = gradients(&(loss * samples as f64), self.trainable());
        Ok(Gradient { tensors, losses: losses.iter().map(|loss| loss * samples as f64).collect(), samples })
    }
}

impl Gradient {
    fn plus(self, other: Self) -> Self {
        Self {
            tensors: self.tensors.iter().zip(other.tensors).map(|(own, other)| own + other).collect(),
            losses: self.losses.iter().zip(other.losses).map(|(own, other)| own + other).collect(),
            samples: self.samples + other.samples,
        }
    }
}

/// How a loss changes with each parameter.
pub fn gradients<'a>(loss: &Tensor, params: impl Iterator<Item = &'a Param>) -> Vec<Tensor> {
    Tensor::run_backward(&[loss], &Vec::from_iter(params.map(|param| &param.tensor)), false, false)
}

/// A thread for each part of a batch, each with an equal share of libtorch's threads.
pub fn workers(batch: NonZeroUsize, device: Device) -> Result<ThreadPool> {
    let threads = tch::get_num_threads() as usize;
    let parts = if device.is_cuda() { 1 } else { parts(batch.get(), threads) };
    let share = move |_| {
        // A thread's first call would otherwise put back whichever number was set last, by any thread.
        tch::get_num_threads();
        tch::set_num_threads((threads / parts) as i32);
    };
    Ok(ThreadPoolBuilder::new().num_threads(parts).start_handler(share).build()?)
}

fn parts(batch: usize, threads: usize) -> usize {
    let even = |&parts: &usize| batch.is_multiple_of(parts) && threads.is_multiple_of(parts);
    (1..=batch / SMALLEST_PART).rfind(even).unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use vision::Rect;

    use super::*;
    use crate::{data::Label, net::Lesson, recipe::parse_toml};

    #[test]
    fn a_twin_gives_the_gradient_that_the_learner_itself_would() {
        let recipe: Recipe = parse_toml(include_str!("../../models/recipes/dpap-yolov11n-corrected.toml")).unwrap();
        let stage = Stage { size: "64x64".parse().unwrap(), ..recipe.stages[0] };
        let task = Task { recipe: &recipe, stage, rarities: &[], kind: Kind::Float };
        let [mut learner, twin] = [(); 2].map(|()| Learner::new(&recipe, &["animal".into()], Device::Cpu));
        let part = |stripe: usize| Batch {
            pixels: (0..2 * 64 * 64 * 3).map(|at| (at * at / stripe) as u8).collect(),
            labels: vec![vec![Label { class: 0, rect: Rect::new(8.0, 8.0, 56.0, 48.0) }]; 2],
            lesson: Lesson::default(),
        };

        let shared = learner.gradient(&mut [twin], &task, vec![part(7), part(90)]).unwrap();
        let [first, second] = [7, 90].map(|stripe| learner.own_gradient(&task, &part(stripe)).unwrap());
        assert_eq!((shared.samples, shared.tensors.len()), (4, learner.trainable().count()));
        for ((shared, first), second) in shared.tensors.iter().zip(first.tensors).zip(second.tensors) {
            let error = (shared - first - second).norm().double_value(&[]);
            assert!(error <= 1e-2 * shared.norm().double_value(&[]) + 1e-4, "{error}");
        }
    }

    #[test]
    fn parts_are_equal_leave_no_thread_idle_and_are_never_small() {
        let cases = [(16, 2, 2), (16, 1, 1), (16, 16, 2), (12, 2, 1), (1, 8, 1), (17, 2, 1), (48, 4, 4), (32, 6, 2)];
        for (batch, threads, expected) in cases {
            assert_eq!(parts(batch, threads), expected, "{batch} samples on {threads} threads");
        }
    }
}
