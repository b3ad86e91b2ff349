//! The training loop, which can be killed at any moment and resumed.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::Write,
    path::Path,
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use rayon::ThreadPool;
use tch::{Device, Kind, Tensor};
use vision::Nms;

use crate::{
    checkpoint::{self, Checkpoint, Header, Progress},
    data::{Batch, Dataset, Loader},
    evaluate::evaluate,
    learner::{Gradient, Learner, Task, workers},
    loss::rarities,
    net::{self, Eager, Network},
    optimiser::Optimiser,
    pretrain::Pretraining,
    recipe::{Recipe, Stage},
    transfer,
};

/// The state from which a run resumes.
pub const LAST: &str = "last.safetensors";
/// The averaged weights that validated best.
pub const BEST: &str = "best.safetensors";
const LIGHT_ENCODER: &str = "light-encoder.safetensors";
pub(crate) const HISTORY: &str = "history.jsonl";
const DATA_HASH: &str = "data.hash";
pub(crate) const SAVE_EVERY: Duration = Duration::from_secs(60);
const BATCHES_AHEAD: usize = 2;
/// The parts of the loss. A run with no teacher lacks the last.
pub(crate) const LOSSES: [&str; 4] = ["box", "class", "distribution", "teacher"];

/// Where and how a run computes.
#[derive(Clone, Copy)]
pub struct Hardware {
    /// The CPU or a GPU.
    pub device: Device,
    /// The type of activations.
    pub kind: Kind,
}

/// A training run and the folder that holds it.
pub struct Run<'a> {
    recipe: &'a Recipe,
    data: &'a Dataset,
    folder: &'a Path,
    _lock: File,
    hardware: Hardware,
    live: Learner,
    /// A running average of `live`'s weights. This is the model that is validated and shipped.
    averaged: Network,
    optimiser: Optimiser,
    progress: Progress,
    ancestors: Vec<String>,
    rarities: Vec<f32>,
    /// Whether the weights are still random.
    untrained: bool,
}

impl<'a> Run<'a> {
    /// Resumes the run in `folder`, or starts one there, from `first_weights` if given.
    pub fn open(
        recipe: &'a Recipe,
        data: &'a Dataset,
        folder: &'a Path,
        first_weights: Option<&Path>,
        hardware: Hardware,
    ) -> Result<Self> {
        let untrained = first_weights.is_none() && !folder.join(LAST).exists();
        ensure!(!untrained || recipe.freeze == 0, "`freeze` would keep random weights; give trained ones with --from");
        let lock = fs::create_dir_all(folder).and_then(|()| File::create(folder.join("lock")));
        let lock = lock.with_context(|| format!("run folder {}", folder.display()))?;
        lock.try_lock().map_err(|_| anyhow!("another run is using {}", folder.display()))?;

        tch::manual_seed(recipe.seed.into());
        let live = Learner::new(recipe, &data.classes, hardware.device);
        let averaged = Network::new(recipe.network, data.classes.clone(), hardware.device);
        averaged.params.approach(&live.network.params, 1.0);
        let optimiser = Optimiser::new(recipe.optimiser, live.trainable(), hardware.kind);
        let labels = data.train.iter().flat_map(|example| &example.labels).map(|label| label.class);
        let mut run = Self {
            recipe,
            data,
            folder,
            _lock: lock,
            hardware,
            live,
            averaged,
            optimiser,
            progress: Progress::default(),
            ancestors: Vec::new(),
            rarities: rarities(labels, data.classes.len()),
            untrained,
        };

        let (last, stamp, own) =
            (folder.join(LAST), folder.join(DATA_HASH), format!("{:x}", data.fingerprint().digest()));
        // Validation would otherwise judge a model by pictures that it may have learnt.
        let same = !last.exists() || fs::read_to_string(&stamp).ok().is_none_or(|earlier| earlier == own);
        ensure!(same, "{} was trained on other pictures or labels; give another --out", folder.display());
        checkpoint::write_atomically(&stamp, own.as_bytes())?;
        if last.exists() {
            let stored = run.read_matching(&last)?;
            net::restore(run.state(), &stored.tensors)
                .with_context(|| format!("{} was made with another optimiser, `freeze` or `distil`", last.display()))?;
            (run.progress, run.ancestors) = (stored.header.progress, stored.header.ancestors);
            let done = run.progress.epoch;
            log::info!("resuming {} after {done} epochs; give another --out to start afresh", folder.display());
        } else if let Some(path) = first_weights {
            run.ancestors = transfer::start_from(&run.live.network, run.live.mimic.as_ref(), path)?;
            run.averaged.params.approach(&run.live.network.params, 1.0);
        }
        Ok(run)
    }

    fn read_matching(&self, path: &Path) -> Result<Checkpoint> {
        let stored = Checkpoint::read(path)?;
        let Header { architecture, classes, .. } = &stored.header;
        ensure!(*architecture == self.recipe.network, "{} holds another network: {architecture:?}", path.display());
        ensure!(*classes == self.data.classes, "{} has other classes: {}", path.display(), classes.join(", "));
        Ok(stored)
    }

    /// Trains until the recipe ends, patience runs out or `limit` has passed, and says whether it is finished.
    pub fn train(&mut self, limit: Option<Duration>) -> Result<bool> {
        let started = Instant::now();
        let out_of_time = || limit.is_some_and(|limit| started.elapsed() >= limit);
        if self.recipe.light_encoder && self.untrained && !self.pretrain(&out_of_time)? {
            return Ok(unfinished());
        }
        self.untrained = false;
        let loader = Loader::new(self.data, self.recipe);
        let epochs = self.recipe.epochs();
        // Kept from epoch to epoch, since cuDNN remembers its fastest kernels thread by thread.
        let workers =
            self.recipe.stages.iter().map(|stage| Ok((stage.batch, workers(stage.batch, self.hardware.device)?)));
        let workers = workers.collect::<Result<HashMap<_, _>>>()?;
        while let Some(&stage) = epochs.get(self.progress.epoch) {
            let fruitless = self.progress.best.map_or(0, |(epoch, _)| self.progress.epoch - epoch);
            if self.recipe.patience.is_some_and(|patience| fruitless >= patience.get()) {
                log::info!("stopping early: {fruitless} epochs brought no better model");
                break;
            }
            let mut record = self.epoch(&loader, &workers[&stage.batch], stage, epochs.len(), &out_of_time)?;
            if self.progress.sample < self.data.train.len() {
                return self.save().map(|()| unfinished());
            }
            self.progress = Progress { epoch: self.progress.epoch + 1, sample: 0, ..self.progress };
            if self.progress.epoch % self.recipe.validate_every == 0 || self.progress.epoch == epochs.len() {
                record["validation"] = self.validate()?;
            }
            log::info!("{record}");
            writeln!(File::options().create(true).append(true).open(self.folder.join(HISTORY))?, "{record}")?;
            self.save()?;
        }
        Ok(true)
    }

    /// Starts the shallow layers from a light encoder, unless that has to `stop` first.
    fn pretrain(&self, stop: &dyn Fn() -> bool) -> Result<bool> {
        let pretraining = Pretraining { recipe: self.recipe, examples: &self.data.train, hardware: self.hardware };
        let Some(encoder) = pretraining.run(&self.folder.join(LIGHT_ENCODER), self.header(), stop)? else {
            return Ok(false);
        };
        let learnt: HashMap<_, _> = encoder.params.named().map(|(name, tensor)| (name, tensor.detach())).collect();
        net::restore(self.live.network.params.named().filter(|(name, _)| learnt.contains_key(name)), &learnt)?;
        self.averaged.params.approach(&self.live.network.params, 1.0);
        Ok(true)
    }

    /// Runs what is left of an epoch, and gives its line of the history.
    fn epoch(
        &mut self,
        loader: &Loader,
        workers: &ThreadPool,
        stage: Stage,
        epochs: usize,
        stop: &dyn Fn() -> bool,
    ) -> Result<serde_json::Value> {
        let Progress { epoch, sample: first, seconds, .. } = self.progress;
        let bar = ProgressBar::new(self.data.train.len() as u64)
            .with_style(ProgressStyle::with_template("{prefix} {wide_bar} {per_sec:0} {eta} {msg}")?)
            .with_prefix(format!("epoch {}/{epochs}", epoch + 1))
            .with_position(first as u64);
        let parts = workers.current_num_threads();
        let stage_of_parts = Stage { batch: (stage.batch.get() / parts).try_into()?, ..stage };
        let twin = |_| Learner::new(self.recipe, &self.data.classes, self.hardware.device);
        let mut twins: Vec<_> = (1..parts).map(twin).collect();
        let (started, mut saved) = (Instant::now(), Instant::now());
        let (mut sums, mut steps) = (Vec::new(), 0.0);

        thread::scope(|scope| {
            let (sender, loaded) = mpsc::sync_channel(BATCHES_AHEAD * parts);
            scope.spawn(move || loader.epoch(epoch, stage_of_parts, first).all(|part| sender.send(part).is_ok()));
            while let batch = loaded.iter().take(parts).collect::<Result<Vec<_>>>()?
                && !batch.is_empty()
            {
                let losses = workers.install(|| self.step(batch, &mut twins, stage, epochs))?;
                sums.resize(losses.len(), 0.0);
                sums.iter_mut().zip(losses).for_each(|(sum, loss)| *sum += loss);
                steps += 1.0;
                bar.set_position(self.progress.sample as u64);
                bar.set_message(format!("loss {:.3}", sums.iter().sum::<f64>() / steps));
                self.progress.seconds = seconds + started.elapsed().as_secs_f64();
                if stop() {
                    break;
                } else if saved.elapsed() >= SAVE_EVERY {
                    self.save()?;
                    saved = Instant::now();
                }
            }
            anyhow::Ok(())
        })?;
        bar.finish_and_clear();

        let losses = LOSSES.into_iter().zip(sums);
        Ok(rounded(serde_json::json!({
            "epoch": epoch + 1,
            "seconds": self.progress.seconds,
            "samples_per_second": (self.progress.sample - first) as f64 / started.elapsed().as_secs_f64(),
            "loss": serde_json::Value::from_iter(losses.map(|(name, sum)| (name, sum / steps))),
        })))
    }

    /// Learns from the parts of one batch, and gives its mean losses.
    fn step(&mut self, batch: Vec<Batch>, twins: &mut [Learner], stage: Stage, epochs: usize) -> Result<Vec<f64>> {
        let task = Task { recipe: self.recipe, stage, rarities: &self.rarities, kind: self.hardware.kind };
        let Gradient { tensors, losses, samples } = self.live.gradient(twins, &task, batch)?;

        let Progress { epoch, sample, step, .. } = &mut self.progress;
        let middle = *epoch as f64 + ((*sample + samples / 2) as f64 / self.data.train.len() as f64).min(1.0);
        *sample += samples;
        *step += 1;
        self.optimiser.step(tensors, self.recipe.optimiser.rate(middle, epochs as f64), *step);
        // The average reaches back over a fixed share of the run so far, whatever its length.
        self.averaged.params.approach(&self.live.network.params, (25.0 / (*step as f64 + 24.0)).max(1e-4));
        Ok(losses.iter().map(|loss| loss / samples as f64).collect())
    }

    fn validate(&mut self) -> Result<serde_json::Value> {
        let eager = Eager { training: false, kind: self.hardware.kind };
        let figures = evaluate(
            &self.averaged,
            eager,
            &self.header().card("fp32"),
            &self.data.val,
            self.recipe.input.0,
            Nms::Plain,
        )?;
        if self.progress.best.is_none_or(|(_, best)| figures.fitness() > best) {
            self.progress.best = Some((self.progress.epoch, figures.fitness()));
            checkpoint::write(&self.folder.join(BEST), &self.header(), self.weights(), Kind::Half)?;
        }
        Ok(rounded(serde_json::to_value(figures)?))
    }

    fn header(&self) -> Header {
        let mut header = Header::new(&self.recipe.name, &self.averaged, self.recipe.input.0, self.progress);
        header.ancestors.clone_from(&self.ancestors);
        header
    }

    /// What another run can start from.
    fn weights(&self) -> impl Iterator<Item = (String, &Tensor)> {
        self.averaged.params.named().chain(self.live.mimic.iter().flat_map(|mimic| mimic.params.named()))
    }

    /// The averaged weights keep their plain names, so that the last state is a weights file too.
    fn state(&self) -> impl Iterator<Item = (String, &Tensor)> {
        let live = self.live.network.params.named().map(|(name, tensor)| (format!("live.{name}"), tensor));
        self.weights().chain(live).chain(self.optimiser.state())
    }

    fn save(&self) -> Result<()> {
        checkpoint::write(&self.folder.join(LAST), &self.header(), self.state(), Kind::Float)
    }
}

fn unfinished() -> bool {
    log::info!("out of time: run the same command again to resume");
    false
}

/// Rounds every fraction in a report to four places.
pub fn rounded(value: serde_json::Value) -> serde_json::Value {
    match (value.as_f64(), value) {
        (Some(number), value) if value.is_f64() => ((number * 1e4).round() / 1e4).into(),
        (_, serde_json::Value::Object(fields)) => {
            fields.into_iter().map(|(name, value)| (name, rounded(value))).collect()
        }
        (_, value) => value,
    }
}
