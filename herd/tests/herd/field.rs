//! A watcher in front of the simulator, on a schedule.

use std::time::Duration;

use herdcam_herd::{Alert, Settings, Unseen, Watcher};
use sim::{Noise, NoisyDetector, Pasture, Sky, Weather};
use vision::Size;

use crate::scene::{alerts, summaries};

const SIZE: Size = Size::new(640, 360);

/// Frames `step` apart, or closer if the watcher asks, for the first `burst` of every `period`.
#[derive(Clone, Copy)]
pub struct Schedule {
    pub step: Duration,
    pub burst: Duration,
    pub period: Duration,
}

impl Schedule {
    /// The node's defaults: `[herd] interval`, and `[power] burst` and `period`.
    pub const BURSTS: Self =
        Self { step: Duration::from_millis(500), burst: Duration::from_secs(10), period: Duration::from_secs(100) };
    pub const ALWAYS: Self = Self { burst: Self::BURSTS.period, ..Self::BURSTS };
}

pub struct Field {
    pub pasture: Pasture,
    pub now: Duration,
    pub alerts: Vec<Alert>,
    /// Animal-seconds by daylight: as reported, as each frame's boxes would be counted, and in truth.
    pub reported: [f64; 5],
    pub counted: [f64; 5],
    pub truth: [f64; 5],
    /// The number of lying bouts seen whole, and their seconds.
    pub lying_bouts: (u32, f64),
    watcher: Watcher,
    detector: NoisyDetector,
    weather: Weather,
    schedule: Schedule,
}

impl Field {
    pub fn new(seed: u64, noise: Noise, schedule: Schedule) -> Self {
        let detector = NoisyDetector::new(seed, SIZE, noise);
        Self {
            pasture: Pasture::new(seed, SIZE),
            now: Duration::ZERO,
            alerts: Vec::new(),
            reported: [0.0; 5],
            counted: [0.0; 5],
            truth: [0.0; 5],
            lying_bouts: (0, 0.0),
            watcher: Watcher::new(&Settings { interval: schedule.step, ..Settings::default() }, &detector.card()),
            detector,
            weather: Weather::new(seed),
            schedule,
        }
    }

    pub fn run(&mut self, time: Duration) {
        let until = self.now + time;
        while self.now < until {
            match self.weather.sky(self.now) {
                Sky::Clear => self.watch(),
                Sky::Night => self.miss(Unseen::Dark),
                Sky::Fog => self.miss(Unseen::Fogged),
            }
            self.watcher.handle_timeout(self.now);
            self.alerts.extend(alerts(&mut self.watcher));
            for summary in summaries(&mut self.watcher) {
                self.reported.iter_mut().zip(summary.herd.animal_seconds).for_each(|(sum, seconds)| *sum += seconds);
                let whole = summary.bouts[1].unwrap_or_default().whole;
                self.lying_bouts = (self.lying_bouts.0 + whole.count, self.lying_bouts.1 + whole.seconds);
            }
        }
    }

    fn miss(&mut self, reason: Unseen) {
        self.watcher.handle_blind(self.now, reason);
        self.pasture.advance(self.schedule.period);
        self.now += self.schedule.period;
    }

    fn watch(&mut self) {
        let Schedule { burst, period, .. } = self.schedule;
        let (start, threshold) = (self.now, self.detector.card().threshold);
        while self.now < start + burst {
            let animals = self.pasture.truth();
            let detections = self.detector.detect(self.now, &animals);
            self.watcher.handle_detections(self.now, SIZE, &detections);
            let step = (self.watcher.poll_frame_time() - self.now).min(start + burst - self.now);
            // By time, since whoever only counts boxes would take frames at an even rate.
            let counted = detections.iter().filter(|detection| detection.score >= threshold);
            counted.for_each(|detection| self.counted[detection.class] += step.as_secs_f64());
            self.pass(step);
        }
        if burst < period {
            self.watcher.handle_rest(self.now);
        }
        while self.now < start + period {
            self.pass(Duration::from_secs(10).min(start + period - self.now));
        }
    }

    /// The truth is that of the whole herd, hidden or not, rests included.
    fn pass(&mut self, time: Duration) {
        self.pasture.behaviours().for_each(|behaviour| self.truth[behaviour as usize] += time.as_secs_f64());
        self.pasture.advance(time);
        self.now += time;
    }
}

/// Of the four behaviours, in per cent of the time for which one was named.
pub fn shares(seconds: &[f64]) -> [f64; 4] {
    std::array::from_fn(|class| 100.0 * seconds[class] / seconds[..4].iter().sum::<f64>())
}

pub fn worst(shares: [f64; 4], truth: [f64; 4]) -> f64 {
    shares.iter().zip(truth).map(|(share, truth)| (share - truth).abs()).fold(0.0, f64::max)
}
