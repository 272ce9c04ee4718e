// Truth: true sharing. Both threads draw ids from one counter, `next_id`. The twin gives each thread its own counter.
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, thread};

#[derive(Default)]
#[repr(align(256))]
struct Sequence {
    next_id: AtomicU64,
}

#[derive(Default)]
struct Issuer {
    sequences: [Sequence; 2],
}

fn check_digit(id: u64) -> u64 {
    id.to_le_bytes().iter().fold(0, |sum, &byte| (sum * 31 + u64::from(byte)) % 97)
}

fn work(sequence: &Sequence, deadline: Instant) -> u64 {
    let (mut done, mut digest) = (0, 0);
    while Instant::now() < deadline {
        for _ in 0..2000 {
            digest ^= check_digit(sequence.next_id.fetch_add(1, Relaxed));
        }
        done += 2000;
    }
    // Keeps the computation from being optimized away.
    unsafe { std::ptr::read_volatile(&digest) };
    done
}

fn main() {
    let seconds: f64 = env::args().nth(1).expect("usage: NAME SECONDS [pad]").parse().expect("SECONDS is a number");
    let padded = env::args().nth(2).as_deref() == Some("pad");
    let deadline = Instant::now() + Duration::from_secs_f64(seconds);
    let shared = Arc::new(Issuer::default());
    let spawn = |index: usize| {
        let shared = Arc::clone(&shared);
        thread::spawn(move || work(&shared.sequences[index], deadline))
    };
    let (first, second) = (spawn(0), spawn(usize::from(padded)));
    println!("ops {} {}", first.join().unwrap(), second.join().unwrap());
}
