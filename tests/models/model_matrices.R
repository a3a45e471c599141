# Writes model_matrices.csv, R's answers for test_products.py. Run it in this folder.
i <- 0:59
rows <- data.frame(
  x = 3 + sin(i), z = 2 + cos(i^2), w = 1 + (i * 7) %% 11 / 5,
  a = c("p", "q")[i %% 2 + 1], b = c("u", "v", "w")[i %% 3 + 1], c = c("k", "l")[(i %/% 6) %% 2 + 1], y = sin(i^3)
)
set.seed(1)
term <- function() paste(sample(c("x", "z", "log(w)", "a", "b", "c"), sample(c(1, 1, 2, 2, 2, 3), 1)), collapse = ":")
drawn <- replicate(120, {
  terms <- replicate(sample(4, 1), term())
  paste(terms[!duplicated(lapply(strsplit(terms, ":"), sort))], collapse = " + ")
})
sides <- unique(c(
  "x:a", "x + x:a", "a + x:a", "a + b + x:a + x:b", "x:a + x:b", "x:z", "x + x:z", "x*z*a", "a*b*x", "a:b", "a + a:b",
  "a:b + a:c", "x:z + x:a", "x:a + x:z", "a + b", "x + z + x:z:a", "a*b + x:a:b", "x*a + z:x:a", drawn
))
answers <- lapply(c(sides, paste("0 +", sides)), function(side) {
  fit <- lm(as.formula(paste("y ~", side)), rows)
  data.frame(side, columns = ncol(model.matrix(fit)), rank = fit$rank, fitted = t(round(fitted(fit)[1:3], 7)))
})
write.csv(do.call(rbind, answers), "model_matrices.csv", row.names = FALSE, quote = FALSE)
