format: jb-book
root: book/index
parts:
  - caption: I. Foundations
    chapters:
      - file: book/01-content-and-motion
      - file: book/02-elbo
  - caption: II. MTC-VAE
    chapters:
      - file: book/03-chunks
      - file: book/04-blind-reenactment
      - file: book/05-training
  - caption: III. The shuffle-conditioned flow
    chapters:
      - file: book/06-flows
      - file: book/07-shuffle
      - file: book/08-propositions
      - file: book/09-training-the-flow
  - caption: IV. Experiments
    chapters:
      - file: book/10-measuring
      - file: book/11-baselines
      - file: book/12-mtcvae-experiments
      - file: book/13-flow-experiments
  - caption: V. Practice
    chapters:
      - file: book/14-your-own-videos
      - file: book/15-speed-and-scale
      - file: book/16-beyond-the-papers
      - file: book/17-making-a-photograph-talk
      - file: book/18-open-problems
      - file: book/playground
  - caption: Assignments
    chapters:
      - file: book/assignments/index
      - file: book/assignments/elbo
      - file: book/assignments/extended-likelihood
      - file: book/assignments/blind-reenactment
      - file: book/assignments/coupling-layer
      - file: book/assignments/shuffled-objective
      - file: book/assignments/proof
      - file: book/assignments/metric
      - file: book/teaching
  - caption: Appendix
    chapters:
      - file: book/appendix
  - caption: Reference
    chapters:
      - file: book/reference/install
      - file: book/reference/notation
      - file: book/reference/glossary
      - file: book/reference/departures
      - file: book/reference/reproduced
      - file: book/reference/data
      - file: book/reference/command-line
      - file: book/reference/own-model
      - file: book/reference/api
      - file: book/reference/saved-models
      - file: book/reference/bibliography
      - file: book/reference/changelog
