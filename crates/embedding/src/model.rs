//! Texts in, vectors out.

use std::{collections::BTreeMap, path::Path};

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use tokenizers::{Tokenizer, TruncationParams};

use crate::{
    Result,
    bert::Bert,
    files::{TOKENIZER, WEIGHTS},
};

/// The length of a vector.
pub const DIMENSIONS: usize = 384;
/// The model was made for this many tokens, though its tokenizer's file says 128.
const MAX_TOKENS: usize = 256;
/// More than enough text for [`MAX_TOKENS`].
const MAX_BYTES: usize = 8 << 10;
/// Tokens that go through the network at once.
const BATCH_TOKENS: usize = 512;

/// The loaded model. It takes about 100 MB.
pub struct Model {
    tokenizer: Tokenizer,
    bert: Bert,
}

impl Model {
    /// Loads the model from where it was [fetched](crate::fetch) to.
    pub fn load(folder: &Path) -> Result<Self> {
        let mut tokenizer = Tokenizer::from_file(folder.join(TOKENIZER))?;
        let cut = TruncationParams { max_length: MAX_TOKENS, ..TruncationParams::default() };
        tokenizer.with_padding(None).with_truncation(Some(cut))?;
        let weights = candle_core::safetensors::load(folder.join(WEIGHTS), &Device::Cpu)?;
        let bert = Bert::load(&VarBuilder::from_tensors(weights, DType::F32, &Device::Cpu))?;
        Ok(Self { tokenizer, bert })
    }

    /// A vector of length 1 for the start of each text.
    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        // Only texts with the same number of tokens share a batch, so that none needs padding.
        let mut by_length = BTreeMap::<usize, Vec<_>>::new();
        for (index, text) in texts.iter().enumerate() {
            let start = &text[..text.floor_char_boundary(MAX_BYTES)];
            let tokens = self.tokenizer.encode_fast(start, true)?.get_ids().to_vec();
            by_length.entry(tokens.len()).or_default().push((index, tokens));
        }
        let mut vectors = vec![Vec::new(); texts.len()];
        for (length, texts) in by_length {
            for batch in texts.chunks(BATCH_TOKENS / length) {
                let tokens = batch.iter().flat_map(|(_, tokens)| tokens).copied().collect();
                let tokens = Tensor::from_vec(tokens, (batch.len(), length), &Device::Cpu)?;
                let means = self.bert.pooled(&tokens)?.to_vec2::<f32>()?;
                for ((index, _), mean) in batch.iter().zip(means) {
                    vectors[*index] = normalized(&mean);
                }
            }
        }
        Ok(vectors)
    }
}

/// Scales `vector` to a length of 1.
fn normalized(vector: &[f32]) -> Vec<f32> {
    let norm = vector.iter().map(|x| x * x).sum::<f32>().sqrt();
    vector.iter().map(|x| x / norm).collect()
}
