#include "cuvee/command_line.h"
#include "cuvee/commands.h"
#include "support/error.h"
#include "support/log.h"

int main(int argc, char** argv) {
  using namespace cuvee::commands;
  CLI::App app("Runs unmodified CUDA programs on AMD GPUs.", "cuvee");
  app.set_version_flag("--version", "cuvee " CUVEE_VERSION);
  app.require_subcommand(1);
  app.get_formatter()->enable_footer_formatting(false);
  int status = 0;
#define CUVEE_ADD_COMMAND(name) add_##name(app, status);
  CUVEE_COMMANDS(CUVEE_ADD_COMMAND)
#undef CUVEE_ADD_COMMAND
  try {
    app.parse(argc, argv);
    return status;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    cuvee::log::error("{}", explain_mistake(app, error));
    return kUsageError;
  } catch (const cuvee::Error& error) {
    cuvee::log::error("{}", error.what());
    return error.kind() == cuvee::ErrorKind::invalid_argument ? kUsageError : kFailure;
  } catch (const std::exception& error) {
    cuvee::log::error("{}", error.what());
    return kFailure;
  }
}
