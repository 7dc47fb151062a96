package dev.headroom.cli;

import dev.headroom.support.Text;
import dev.headroom.support.Version;
import java.io.IOException;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ScopeType;

/** Exit status 0 is success, 1 a failed check, and 2 a wrong call or unreadable input. */
@Command(
        name = "java -jar headroom.jar",
        description = "Reviews the traces that the agent writes, and attaches it to running JVMs.",
        subcommands = {
            ReportCommand.class,
            ExportCommand.class,
            CheckCommand.class,
            DiffCommand.class,
            ExplainCommand.class,
            AttachCommand.class,
            DetachCommand.class
        },
        mixinStandardHelpOptions = true,
        scope = ScopeType.INHERIT,
        footerHeading = "%nExamples:%n",
        footer = {
            "  java -javaagent:headroom.jar=trace=run.jsonl -cp app.jar Train",
            "  java -jar headroom.jar report run.jsonl",
            "  java -jar headroom.jar report --help"
        })
public final class Main {
    private static final int WRONG_CALL = 2;

    private Main() {}

    public static void main(String[] arguments) {
        CommandLine commands = commands();
        int status = commands.execute(arguments.length == 0 ? new String[] {"--help"} : arguments);
        commands.getOut().flush();
        System.exit(arguments.length == 0 ? WRONG_CALL : status);
    }

    static CommandLine commands() {
        CommandLine commands = new CommandLine(new Main())
                .setExpandAtFiles(false)
                .setParameterExceptionHandler((wrong, arguments) -> fail(wrong.getCommandLine(), hint(wrong)))
                .setExecutionExceptionHandler((failure, command, parsed) ->
                        fail(command, failure instanceof IOException ? Text.reason(failure) : failure.toString()));
        commands.getCommandSpec().version("Headroom " + Version.get());
        return commands;
    }

    private static String hint(ParameterException wrong) {
        return Text.reason(wrong) + "; see "
                + wrong.getCommandLine().getCommandSpec().qualifiedName() + " --help";
    }

    private static int fail(CommandLine command, String reason) {
        command.getErr().println("headroom: " + Text.oneLine(reason));
        return WRONG_CALL;
    }
}
