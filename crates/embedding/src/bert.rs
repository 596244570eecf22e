//! The network: a BERT encoder of six layers.

use candle_core::{Module, Result, Tensor};
use candle_nn::{Embedding, LayerNorm, Linear, VarBuilder, embedding, layer_norm, linear, ops};

use crate::DIMENSIONS;

const VOCABULARY: usize = 30_522;
const POSITIONS: usize = 512;
const LAYERS: usize = 6;
const HEADS: usize = 12;
const HEAD_DIMENSIONS: usize = DIMENSIONS / HEADS;
/// The width of the feed-forward network inside each layer.
const INNER: usize = 1536;
const EPSILON: f64 = 1e-12;

/// One transformer layer: self-attention, and then a feed-forward network.
struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    attended: Linear,
    attended_norm: LayerNorm,
    widen: Linear,
    narrow: Linear,
    output_norm: LayerNorm,
}

impl Layer {
    fn load(weights: &VarBuilder) -> Result<Self> {
        let square = |name| linear(DIMENSIONS, DIMENSIONS, weights.pp(name));
        let norm = |name| layer_norm(DIMENSIONS, EPSILON, weights.pp(name));
        Ok(Self {
            query: square("attention.self.query")?,
            key: square("attention.self.key")?,
            value: square("attention.self.value")?,
            attended: square("attention.output.dense")?,
            attended_norm: norm("attention.output.LayerNorm")?,
            widen: linear(DIMENSIONS, INNER, weights.pp("intermediate.dense"))?,
            narrow: linear(INNER, DIMENSIONS, weights.pp("output.dense"))?,
            output_norm: norm("output.LayerNorm")?,
        })
    }

    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        // Each half adds its input back to its output, and normalizes the sum.
        let attended = self.attended_norm.forward(&(self.attend(input)? + input)?)?;
        let widened = self.widen.forward(&attended)?.gelu_erf()?;
        let output = self.narrow.forward(&widened)?;
        self.output_norm.forward(&(output + attended)?)
    }

    /// Multi-head self-attention. Its input and output have the shape (texts, tokens, dimensions).
    fn attend(&self, input: &Tensor) -> Result<Tensor> {
        let (texts, tokens, _) = input.dims3()?;
        let by_head = |projection: &Linear| {
            let split =
                projection.forward(input)?.reshape((texts, tokens, HEADS, HEAD_DIMENSIONS))?;
            split.transpose(1, 2)?.contiguous()
        };
        let queries = by_head(&self.query)?;
        let keys = by_head(&self.key)?;
        let values = by_head(&self.value)?;
        let scores = (queries.matmul(&keys.t()?)? / (HEAD_DIMENSIONS as f64).sqrt())?;
        let shares = ops::softmax_last_dim(&scores)?;
        let mixed = shares.matmul(&values)?.transpose(1, 2)?.reshape(input.shape())?;
        self.attended.forward(&mixed)
    }
}

/// The encoder, with its weights.
pub(crate) struct Bert {
    words: Embedding,
    /// For each position, its vector and that of the first segment, added.
    positions: Tensor,
    norm: LayerNorm,
    layers: Vec<Layer>,
}

impl Bert {
    pub fn load(weights: &VarBuilder) -> Result<Self> {
        let embeddings = weights.pp("embeddings");
        let positions = embeddings.get((POSITIONS, DIMENSIONS), "position_embeddings.weight")?;
        let segments = embeddings.get((2, DIMENSIONS), "token_type_embeddings.weight")?;
        let layer = |index| Layer::load(&weights.pp(format!("encoder.layer.{index}")));
        Ok(Self {
            words: embedding(VOCABULARY, DIMENSIONS, embeddings.pp("word_embeddings"))?,
            positions: positions.broadcast_add(&segments.get(0)?)?,
            norm: layer_norm(DIMENSIONS, EPSILON, embeddings.pp("LayerNorm"))?,
            layers: (0..LAYERS).map(layer).collect::<Result<_>>()?,
        })
    }

    /// The mean of each text's output vectors. The texts have one length, so none is padded.
    pub fn pooled(&self, tokens: &Tensor) -> Result<Tensor> {
        let positions = self.positions.narrow(0, 0, tokens.dim(1)?)?;
        let embedded = self.words.forward(tokens)?.broadcast_add(&positions)?;
        let mut state = self.norm.forward(&embedded)?;
        for layer in &self.layers {
            state = layer.forward(&state)?;
        }
        state.mean(1)
    }
}
