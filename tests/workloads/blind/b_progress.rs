// Truth: false sharing. Each thread adds to `divisors` of its own progress record. The records are adjacent in an Arc.
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, thread};

#[derive(Default)]
struct Progress {
    divisors: AtomicU64,
    latest: AtomicU64,
}

#[derive(Default)]
#[repr(align(256))]
struct Search {
    workers: [Progress; 32],
}

fn work(progress: &Progress, deadline: Instant) -> u64 {
    let mut done = 0u64;
    while Instant::now() < deadline {
        for number in done..done + 2000 {
            let found = [3, 5, 7, 11].iter().filter(|&&prime| number % prime == 0).count();
            progress.divisors.fetch_add(found as u64, Relaxed);
            progress.latest.store(number, Relaxed);
        }
        done += 2000;
    }
    done
}

fn main() {
    let seconds: f64 = env::args().nth(1).expect("usage: NAME SECONDS [pad]").parse().expect("SECONDS is a number");
    let padded = env::args().nth(2).as_deref() == Some("pad");
    let deadline = Instant::now() + Duration::from_secs_f64(seconds);
    let shared = Arc::new(Search::default());
    let spawn = |index: usize| {
        let shared = Arc::clone(&shared);
        thread::spawn(move || work(&shared.workers[index], deadline))
    };
    let (first, second) = (spawn(0), spawn(if padded { 16 } else { 1 }));
    println!("ops {} {}", first.join().unwrap(), second.join().unwrap());
}
