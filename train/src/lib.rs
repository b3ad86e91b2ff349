//! Trains, scores and exports herdcam's detectors.

pub mod ablate;
pub mod checkpoint;
pub mod data;
pub mod evaluate;
pub mod export;
pub mod fit;
mod learner;
pub mod lighting;
pub mod loss;
pub mod net;
mod optimiser;
pub mod prepare;
mod pretrain;
pub mod recipe;
pub mod report;
mod score;
pub mod teacher;
pub mod transfer;
pub mod weights;
