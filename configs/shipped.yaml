# These settings made the weights that ship. docs/model-card.md says what data they need.
#   ugpl train --config configs/shipped.yaml --data DAVIS --stills DUTS --backend torch --out RUN
# On a CPU without bfloat16, and in MindSpore on any CPU, add --precision fp32.
model: dino
recipe: plain
architecture:
  size: 224
  bottleneck: false
  depths: [2, 2, 2]
  dilations: [2, 2]
  stem: 64
  width: 64
  detail: 32
  rates: [3, 6, 9]
  discriminator: 16
  trunk_size: 392
  training_size: 336
  trunk_width: 384
  trunk_depth: 12
  head_width: 192
  head_depth: 2
method: {matching: true, masked: keys, gate: false, aux_weight: 1.0, uncertainty_threshold: 0.3, uncertainty_scaled: false,
  uncertainty_weight: 5.0, weighted_bce: true, prediction_target: zeros, discriminator_weight: 1.0,
  rgb_weight: 1.0, flow_weight: 0.2, noise_suppression: false, adversarial_weight: 0.0, momentum: 0.9,
  nesterov: false, weight_decay: 0.0005, flip_motion: true, still_steps: false, still_weight: 0.8,
  label_weight: none, glance_every: 3}
pretrain:
  batch: 8
  rate: 0.002
  epochs: null
  steps: 1000
  drops: []
  cosine: true
  warmup: 50
  full_at: null
  kind: dino_stills
  optimizer: adam
  weight_decay: 0.05
labeler:
  batch: 8
  rate: 0.0003
  epochs: null
  steps: 1200
  drops: []
  cosine: true
  warmup: 30
  full_at: 200
  kind: guided
  optimizer: adam
  weight_decay: 0.0
saliency:
  batch: 3
  rate: 0.0015
  epochs: null
  steps: 7000
  drops: []
  cosine: true
  warmup: 50
  full_at: null
  kind: dino
  optimizer: adam
  weight_decay: 0.05
discriminator_rate: 3.0e-05
imagenet: timm/resnet18.tv_in1k
trunk: facebook/dinov2-small
cache_limit: 64.0
precision: bf16
seed: 0
every: 10
sparse_every: 1
pseudo_share: 0.5
