# The paper's Table 1: a tenth of DAVIS's masks with all of FBMS's, tested on five benchmarks.
# In the folder that holds the datasets, as they were downloaded:
#   ugpl train --config path/to/configs/paper.yaml
model: full
recipe: paper
stills: DUTS-TR
data: [DAVIS]
every: 10
sparse: [FBMS]
val: [DAVIS, FBMS, ViSal, MCL, SegTrackv2]
