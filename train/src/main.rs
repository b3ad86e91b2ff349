//! The `herdcam-train` command.

use std::{
    io::{self, Write},
    num::{NonZeroU8, NonZeroU16},
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use anyhow::{Result, ensure};
use clap::{Args, Parser, Subcommand, ValueEnum};
use herdcam_train::{
    ablate::{Ablation, Plan},
    data::Dataset,
    fit::{Hardware, Run},
    prepare,
    recipe::Recipe,
    teacher,
    weights::{Eval, Export, report_run},
};
use tch::{Cuda, Device, Kind};

/// Trains, scores and exports herdcam's detectors.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Where to compute [default: cuda if there is a GPU]
    #[arg(long, global = true)]
    device: Option<Processor>,
    /// CPU threads [default: one a core]
    #[arg(long, global = true)]
    threads: Option<NonZeroU16>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Processor {
    Cpu,
    Cuda,
}

#[derive(Subcommand)]
enum Command {
    #[command(subcommand)]
    Dataset(prepare::Command),
    /// Trains a model from a recipe, or resumes the run in the output folder
    Train(Train),
    Eval(Eval),
    Export(Export),
    /// Trains each row of some tables over several seeds, or resumes that, and prints the tables
    Ablate(Ablate),
}

#[derive(Args)]
struct Train {
    /// A recipe, such as those in models/recipes
    recipe: PathBuf,
    /// A data set: its folder, zip archive or data.yaml. Given again, it mixes in another's training pictures
    #[arg(long, required = true)]
    data: Vec<PathBuf>,
    /// The run's folder [default: runs/NAME, from the recipe]
    #[arg(long)]
    out: Option<PathBuf>,
    /// Weights to start from, whatever their classes: ours, or Ultralytics' as safetensors
    #[arg(long)]
    from: Option<PathBuf>,
    #[command(flatten)]
    effort: Effort,
}

#[derive(Args)]
struct Ablate {
    /// Ablation files, such as those in models/ablations
    #[arg(required = true)]
    tables: Vec<PathBuf>,
    /// The data set
    #[arg(long)]
    data: PathBuf,
    /// The folder of all the runs
    #[arg(long, default_value = "runs/ablation")]
    out: PathBuf,
    /// A recipe whose budget replaces that of the files' own
    #[arg(long)]
    recipe: Option<PathBuf>,
    /// How many times to train each row, up to 255 [default: as each file says]
    #[arg(long)]
    seeds: Option<NonZeroU8>,
    #[command(flatten)]
    effort: Effort,
}

#[derive(Args)]
struct Effort {
    /// For a recipe that distils: the model.safetensors of facebook/dinov2-small
    #[arg(long)]
    teacher: Option<PathBuf>,
    /// Save and stop after this many minutes
    #[arg(long)]
    minutes: Option<u32>,
    /// Compute in FP32 even where BF16 is fast
    #[arg(long)]
    fp32: bool,
}

impl Effort {
    fn hardware(&self, device: Device) -> Hardware {
        Cuda::cudnn_set_benchmark(true);
        Hardware { device, kind: if !self.fp32 && has_fast_bf16(device) { Kind::BFloat16 } else { Kind::Float } }
    }

    fn teach(&self, mut data: Dataset, distils: bool, device: Device) -> Result<Dataset> {
        ensure!(self.teacher.is_some() || !distils, "the recipe has a [[stage]] with `distil`, so it needs --teacher");
        if let Some(weights) = &self.teacher {
            ensure!(distils, "--teacher would do nothing, since no [[stage]] of the recipe has `distil`");
            teacher::consult(weights, &mut data.train, self.hardware(device))?;
        }
        Ok(data)
    }

    fn limit(&self) -> Option<Duration> {
        self.minutes.map(|minutes| Duration::from_mins(minutes.into()))
    }
}

fn main() -> ExitCode {
    // SAFETY: no other thread has started.
    unsafe { herdcam::engine::disable_telemetry() };
    env_logger::Builder::from_env(env_logger::Env::new().filter_or("HERDCAM_LOG", "info")).format_target(false).init();
    keep_freed_memory();
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("herdcam-train: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(cli: Cli) -> Result<()> {
    if let Some(threads) = cli.threads {
        tch::set_num_threads(threads.get().into());
        rayon::ThreadPoolBuilder::new().num_threads(threads.get().into()).build_global()?;
    }
    let device = match cli.device {
        None => Device::cuda_if_available(),
        Some(Processor::Cpu) => Device::Cpu,
        Some(Processor::Cuda) => {
            ensure!(Cuda::is_available(), "libtorch finds no CUDA device");
            Device::Cuda(0)
        }
    };
    match cli.command {
        Command::Dataset(command) => command.run(),
        Command::Train(args) => train(args, device),
        Command::Eval(args) => args.run(device),
        Command::Export(args) => args.run(device),
        Command::Ablate(args) => ablate(args, device),
    }
}

fn train(args: Train, device: Device) -> Result<()> {
    let recipe = Recipe::read(&args.recipe)?;
    let data = args.effort.teach(Dataset::mixed(&args.data)?, recipe.distils(), device)?;
    let folder = args.out.unwrap_or_else(|| PathBuf::from("runs").join(&recipe.name));
    let hardware = args.effort.hardware(device);
    log::info!("training {} on {} pictures, on {device:?} in {:?}", recipe.name, data.train.len(), hardware.kind);
    Run::open(&recipe, &data, &folder, args.from.as_deref(), hardware)?.train(args.effort.limit())?;
    report_run(&folder, &data, device)
}

fn ablate(args: Ablate, device: Device) -> Result<()> {
    let plans = args.tables.iter().map(|path| {
        let plan = Plan::read(path, args.recipe.as_deref())?;
        Ok(Plan { seeds: args.seeds.unwrap_or(plan.seeds), ..plan })
    });
    let plans = plans.collect::<Result<Vec<_>>>()?;
    let distils = plans.iter().flat_map(|plan| &plan.rows).any(|row| row.recipe.distils());
    let data = args.effort.teach(Dataset::read(&args.data)?, distils, device)?;
    let ablation = Ablation::new(&data, &args.out, args.effort.hardware(device));
    ablation.fill(&plans, args.effort.limit())?;
    plans.iter().try_for_each(|plan| Ok(writeln!(io::stdout(), "{}", ablation.table(plan)?)?))
}

/// BF16 has FP32's range, so mixed precision needs no loss scaling.
fn has_fast_bf16(device: Device) -> bool {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512bf16") {
        return true;
    }
    device.is_cuda()
}

/// By default glibc hands each large tensor back to the kernel, and every step then faults its pages in again.
fn keep_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: `mallopt` only sets the allocator's parameters.
    unsafe {
        libc::mallopt(libc::M_MMAP_MAX, 0);
        libc::mallopt(libc::M_TRIM_THRESHOLD, i32::MAX);
        // Other threads' heaps, of 64 MiB each, are unmapped when empty unless the padding is larger.
        libc::mallopt(libc::M_TOP_PAD, 128 << 20);
    }
}
