# These settings made the tracker that ships. docs/tracker.md says what data they need.
#   ugpl train --config configs/labeler.yaml --data DAVIS --stills DUTS --until labeler --backend torch --out RUN
model: dino
recipe: plain
init: [ugpl/weights/saliency.safetensors]
trunk: facebook/dinov2-small
architecture: {trunk_size: 420, training_size: 336, trunk_width: 384, trunk_depth: 12, head_width: 192, head_depth: 2}
labeler: {kind: tracker, batch: 8, steps: 2400, optimizer: adam, rate: 0.001, weight_decay: 0.05, cosine: true, warmup: 50}
every: 1
seed: 0
precision: fp32
