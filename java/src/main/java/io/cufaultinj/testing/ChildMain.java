package io.cufaultinj.testing;

import static java.nio.file.StandardOpenOption.APPEND;

import io.cufaultinj.FaultInjector;
import io.cufaultinj.RuleCount;
import io.cufaultinj.internal.Native;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Collections;

/** The main class of a {@link ChildJvm}. Its argument is the shared folder. */
final class ChildMain {
  private ChildMain() {}

  public static void main(String[] args) throws IOException {
    ChildFiles files = new ChildFiles(Paths.get(args[0]));
    int status = 0;
    try {
      Native.request("teeEvents", "path", files.events.toString());
      Object[] labelAndBody = (Object[]) Serial.read(files.body, ClassLoader.getSystemClassLoader());
      watchRules((String) labelAndBody[0], files);
      ((ChildJvm.Body) labelAndBody[1]).run();
      FaultInjector.injectionCount(); // Throws why a Spark executor could not arm.
    } catch (Throwable thrown) {
      status = 1;
      thrown.printStackTrace();
      save(thrown, files);
    }
    System.exit(status); // also if the body left threads running
  }

  private static void watchRules(String label, ChildFiles files) {
    RuleLedger ledger = new RuleLedger(label, count -> append(count, files));
    ledger.start();
    ledger.readAll(); // the rules of a config file that the environment names
    FaultScope.open(label); // for the scopes that the body opens; the parent does the checking
    Runtime.getRuntime().addShutdownHook(new Thread(() -> {
      ledger.readAll();
      try {
        Files.createFile(files.countsAreFinal);
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }));
  }

  private static void append(RuleCount count, ChildFiles files) {
    try {
      Files.write(files.counts, Collections.singleton(count.toJson()), APPEND);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static void save(Throwable thrown, ChildFiles files) throws IOException {
    try {
      Serial.write(files.exception, thrown, null);
    } catch (IOException notSerializable) {
      Serial.write(files.exception, plain(thrown), null);
    }
  }

  /** Returns a copy with only the text, the stack and the causes. */
  private static Throwable plain(Throwable thrown) {
    Throwable cause = thrown.getCause();
    Throwable copy = new RuntimeException(thrown.toString(), cause == null ? null : plain(cause));
    copy.setStackTrace(thrown.getStackTrace());
    return copy;
  }
}
