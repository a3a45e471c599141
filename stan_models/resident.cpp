// This library keeps a Stan program loaded, and runs single transitions of Stan's own NUTS on it.
// The build puts the program's generated C++ and its own C++ functions beside this file.

// The library has one autodiff stack, which every thread may use because Python lets in one call at a time.
// STAN_THREADS would give that stack to the loading thread alone, and MPI and OpenCL need libraries that are not
// linked. CmdStan's make/local may define any of the three.
#undef STAN_THREADS
#undef STAN_MPI
#undef STAN_OPENCL

// Leave out the two parts of Stan that need TBB: per-thread autodiff stacks and profiling. TBB would bring its
// own C++ runtime, which clashes with an older one that Python may have loaded.
#define STAN_MATH_REV_CORE_INIT_CHAINABLESTACK_HPP
#define STAN_MATH_REV_CORE_PROFILING_HPP
namespace stan::math {
struct profile_map {};
}  // namespace stan::math

#include <stan/model/model_header.hpp>
#include "user_header.hpp"
#include "program.hpp"

#include <stan/io/validate_dims.hpp>
#include <stan/mcmc/hmc/nuts/diag_e_nuts.hpp>

#include <random>
#include <unordered_map>

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace {

using View = Eigen::Map<Eigen::VectorXd>;

stan::math::ChainableStack autodiff_stack;

// This class holds the program's data. The data last between transitions, so that Python sends only what has changed.
class Data : public stan::io::var_context {
 public:
  struct Variable {
    std::vector<double> values;  // The values are in column-major order.
    std::vector<size_t> dims;
  };
  std::unordered_map<std::string, Variable> variables;

  bool contains_r(const std::string& name) const override { return variables.count(name); }
  bool contains_i(const std::string& name) const override { return contains_r(name); }
  std::vector<double> vals_r(const std::string& name) const override { return variables.at(name).values; }
  std::vector<int> vals_i(const std::string& name) const override {
    const auto& values = variables.at(name).values;
    return {values.begin(), values.end()};
  }
  std::vector<std::complex<double>> vals_c(const std::string&) const override { return {}; }
  std::vector<size_t> dims_r(const std::string& name) const override { return variables.at(name).dims; }
  std::vector<size_t> dims_i(const std::string& name) const override { return dims_r(name); }
  void names_r(std::vector<std::string>&) const override {}
  void names_i(std::vector<std::string>&) const override {}
  void validate_dims(const std::string& stage, const std::string& name, const std::string& type,
                     const std::vector<size_t>& declared) const override {
    stan::io::validate_dims(*this, stage, name, type, declared);
  }
};

Data data;
std::string last_error;

// Run `action` on the program with its current data. Return null, or the message of the exception that was thrown.
template <typename Action>
const char* with_program(int size, Action action) {
  try {
    stan_model program(data);
    if (static_cast<int>(program.num_params_r()) != size) {
      throw std::invalid_argument("the position does not have the length that the data imply");
    }
    action(program);
    return nullptr;
  } catch (const std::exception& error) {
    last_error = error.what();
    return last_error.c_str();
  }
}

}  // namespace

EXPORT void set_data(const char* name, const double* values, int rank, size_t rows, size_t columns) {
  auto& variable = data.variables[name];
  variable.values.assign(values, values + rows * columns);
  variable.dims = {rows, columns};
  variable.dims.resize(rank);
}

// Run one transition, and write the new position, the gradient there and five statistics to `out`, in that order.
EXPORT const char* transition(int size, double* position, double* inverse_metric, double step_size,
                              int max_depth, unsigned seed, double* out) {
  return with_program(size, [&](const stan_model& program) {
    std::mt19937_64 rng(seed);
    stan::callbacks::logger silent;
    stan::mcmc::diag_e_nuts<stan_model, std::mt19937_64> nuts(program, rng);
    nuts.set_metric(Eigen::VectorXd(View(inverse_metric, size)));
    nuts.set_nominal_stepsize(step_size);
    nuts.set_max_depth(max_depth);
    stan::mcmc::sample start(View(position, size), 0, 0);
    const stan::mcmc::sample end = nuts.transition(start, silent);

    View(out, size) = end.cont_params();
    View(out + size, size) = -nuts.z().g;
    View(out + 2 * size, 5) << end.log_prob(), end.accept_stat(), nuts.depth_, nuts.n_leapfrog_, nuts.divergent_;
  });
}

// Write the gradient and then the log density at `position` to `out`.
EXPORT const char* log_density(int size, double* position, double* out) {
  return with_program(size, [&](const stan_model& program) {
    Eigen::VectorXd gradient;
    stan::model::gradient(program, View(position, size), out[size], gradient);
    View(out, size) = gradient;
  });
}
