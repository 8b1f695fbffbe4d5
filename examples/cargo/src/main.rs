//! Prints the most frequent words of a text file.

use std::collections::HashMap;
use std::process::ExitCode;
use std::{env, fs};

fn count_words(text: &str) -> HashMap<String, usize> {
    let mut counts = HashMap::new();
    for word in text.split(|letter: char| !letter.is_alphabetic()) {
        if !word.is_empty() {
            *counts.entry(word.to_lowercase()).or_default() += 1;
        }
    }
    counts
}

fn most_frequent(counts: HashMap<String, usize>, limit: usize) -> Vec<(String, usize)> {
    let mut words: Vec<_> = counts.into_iter().collect();
    words.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    words.truncate(limit);
    words
}

fn main() -> ExitCode {
    let Some(path) = env::args().nth(1) else {
        eprintln!("usage: word-count FILE");
        return ExitCode::from(2);
    };
    match fs::read_to_string(&path) {
        Ok(text) => {
            for (word, count) in most_frequent(count_words(&text), 5) {
                println!("{count:4} {word}");
            }
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{path}: {error}");
            ExitCode::FAILURE
        }
    }
}
