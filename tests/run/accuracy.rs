//! The shipped model on real photographs, and on rendered video.

use std::{
    fs,
    io::Write,
    process::{Command, Stdio},
    time::Duration,
};

use vision::Size;

use crate::support::*;

#[test]
fn the_shipped_model_finds_and_names_enough_animals() {
    let (Some(data), Some(scorer)) = (testkit::shared("data/livestock"), testkit::shared("score.py")) else { return };
    let frames = tempfile::NamedTempFile::new().unwrap();
    let mut detect = Command::new(HERDCAM);
    fs::write(
        &frames,
        succeed(detect.arg("detect").arg(data.join("images/val")).args(["--conf", "0.001", "--json"])).0,
    )
    .unwrap();
    let printed =
        succeed(Command::new("python").arg(scorer).arg(data.join("val.coco.json")).stdin(frames.reopen().unwrap())).0;
    let figures: serde_json::Value = serde_json::from_str(&printed).unwrap();
    for (name, least) in [("map50", 0.45), ("animal_ap50", 0.66), ("behaviour_accuracy", 0.72)] {
        assert!(figures[name].as_f64() >= Some(least), "{name} in {printed}");
    }
}

/// Ten minutes of a rendered herd as H.264, with a key frame every two seconds.
fn film(node: &Node, seed: u64, animals: usize) {
    let words = "-v error -f rawvideo -pix_fmt rgb24 -s 640x360 -r 4 -i - -pix_fmt yuv420p -preset veryfast -bf 0 -g 8";
    let mut ffmpeg = Command::new("ffmpeg");
    let mut ffmpeg = ffmpeg.args(words.split(' ')).arg(node.path("herd.mp4")).stdin(Stdio::piped()).spawn().unwrap();
    let mut pasture = sim::Pasture::with_animals(seed, Size::new(640, 360), animals);
    for _ in 0..2400 {
        ffmpeg.stdin.as_mut().unwrap().write_all(&pasture.render()).unwrap();
        pasture.advance(Duration::from_millis(250));
    }
    assert!(ffmpeg.wait().unwrap().success());
}

#[test]
#[ignore = "takes minutes"]
fn soak_skipping_frames_of_a_rendered_video_moves_no_share_by_two_points() {
    let moved = [(5000, 4), (5001, 8), (5002, 16)].map(|(seed, animals)| {
        let node = Node::new();
        film(&node, seed, animals);
        let [skipping, every] = ["", "calm_interval = '0s'\nrefresh = '0s'"].map(|keys| {
            node.write("node.toml", format!("source = 'herd.mp4'\n[herd]\n{keys}"));
            let mut run = node.run("--config node.toml --start 2027-01-02T00:00:00Z");
            let summaries = reports(&succeed(&mut run).0, "summary");
            let seconds =
                ["eat", "lie", "stand", "walk"].map(|name| total(&summaries, &format!("/animal_seconds/{name}")));
            seconds.map(|part| 100.0 * part / seconds.iter().sum::<f64>())
        });
        println!("seed {seed}, {animals} animals: {skipping:.1?} against {every:.1?}");
        skipping.iter().zip(every).map(|(ours, theirs)| (ours - theirs).abs()).fold(0.0, f64::max)
    });
    assert!(moved.iter().all(|&points| points < 2.0), "{moved:?}");
}
