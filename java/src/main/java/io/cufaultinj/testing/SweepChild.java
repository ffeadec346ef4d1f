package io.cufaultinj.testing;

import static io.cufaultinj.testing.SweepKit.step;

import io.cufaultinj.internal.Json;
import io.cufaultinj.internal.SparkGuard;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/** The child JVMs of an isolated sweep. Each runs the test again, and makes the runs when it comes to that sweep. */
final class SweepChild {
  /** For the test's tear-down and the shutdown hooks of the last child. */
  private static final long ENDING_SECONDS = 30;
  /** Runs a program from its source file. */
  private static final String SOURCE_LAUNCHER = "com.sun.tools.javac.launcher";

  /** In a child: what it is for. */
  private static volatile Errand errand;

  private final ChildJvm jvm;
  private final RunningTest test;
  private final String caller;
  private final ChildJvm.Body again;
  private final ClassLoader loader = Thread.currentThread().getContextClassLoader();

  SweepChild(ChildJvm jvm, RunningTest test, StackTraceElement caller) {
    boolean fromSource = System.getProperty("sun.java.command", "").contains(SOURCE_LAUNCHER);
    this.jvm = fromSource ? jvm.option("--add-opens=jdk.compiler/" + SOURCE_LAUNCHER + "=ALL-UNNAMED") : jvm;
    this.test = test;
    this.caller = where(caller);
    again = test.again.get();
  }

  /** Starts and ends children as the library asks, until the sweep is done. */
  void supervise() throws InterruptedException {
    ChildProcess child = null;
    try {
      try {
        while (true) {
          if (Thread.interrupted()) {
            throw new InterruptedException();
          }
          Map<String, Object> next = Json.object(step("next", "status", child == null ? null : child.status()));
          if (next.get("do").equals("done")) {
            finish(child, (Boolean) next.get("ending"));
            return;
          }
          if (next.get("do").equals("start")) {
            if (child != null) {
              child.close();
            }
            child = new ChildProcess();
            start(child);
          }
        }
      } finally {
        if (child != null) {
          child.close();
        }
      }
    } catch (IOException | ClassNotFoundException e) {
      throw new IllegalStateException("cannot run a child JVM: " + e, e);
    }
  }

  private void start(ChildProcess child) throws IOException {
    step("attach", "folder", child.files.folder().toString(), "hint", SparkGuard.whyChildMayNotStart().orElse(null));
    ChildJvm quiet = jvm.option("-XX:ErrorFile=" + child.files.folder().resolve("hs_err.log"));
    quiet.start(child, new Errand(child, test, caller, again), loader);
  }

  private void finish(ChildProcess child, boolean isEnding)
      throws IOException, ClassNotFoundException, InterruptedException {
    if (isEnding) {
      child.waitFor(TimeUnit.SECONDS.toMillis(ENDING_SECONDS));
    } else if (child != null && Files.exists(child.files.abort)) {
      throw (RuntimeException) Serial.read(child.files.abort, loader);
    }
  }

  /** Returns whether this JVM is the child for one of this test's sweeps. */
  static boolean isFor(RunningTest test) {
    return errand != null && errand.test.equals(test.id);
  }

  /** In a child: gives what an earlier sweep gave the parent, or makes the runs and then ends the test. */
  static Object answer(RunningTest test, StackTraceElement caller, SweepLoop loop) {
    if (test.sweeps.size() < errand.earlier.size()) {
      return errand.earlier.get(test.sweeps.size());
    }
    if (errand.isDone) {
      throw new Done();
    }
    if (!where(caller).equals(errand.caller)) {
      throw new IllegalStateException("the child JVM has come to the sweep in " + where(caller) + " and not to the "
          + "one in " + errand.caller);
    }
    try {
      loop.serve(Paths.get(errand.folder));
    } catch (InterruptedException e) {
      throw new IllegalStateException("the test's thread was interrupted", e);
    } catch (RuntimeException e) {
      if (Thrown.isAbort(e)) {
        passOn(e);
      }
      throw e;
    }
    errand.isDone = true;
    throw new Done();
  }

  /** In a child: prints why its test has failed, for the parent to quote. */
  static void show(Throwable failure) {
    if (errand != null && !errand.isDone) {
      System.err.print(Thrown.text(failure));
    }
  }

  private static void passOn(RuntimeException abort) {
    try {
      Serial.write(new ChildFiles(Paths.get(errand.folder)).abort, abort, null);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static String where(StackTraceElement frame) {
    return frame.getClassName() + "." + frame.getMethodName() + ":" + frame.getLineNumber();
  }

  /** Ends the child's test after the sweep, so that the rest of it runs only in the parent. */
  private static final class Done extends Error {
    private static final long serialVersionUID = 1L;

    Done() {
      super("this child JVM has made its sweep's runs");
    }
  }

  private static final class Errand implements ChildJvm.Body {
    private static final long serialVersionUID = 1L;

    private final String folder;
    private final String variable;
    private final String test;
    private final String caller;
    private final ArrayList<Object> earlier;
    /** Maven gives a test's JVM its properties in a file, and not as options. */
    private final HashMap<String, String> properties = new HashMap<>();
    private final ChildJvm.Body again;
    private volatile boolean isDone;

    Errand(ChildProcess child, RunningTest test, String caller, ChildJvm.Body again) {
      folder = child.files.folder().toString();
      variable = child.variable();
      this.test = test.id;
      this.caller = caller;
      this.again = again;
      earlier = new ArrayList<>(test.sweeps);
      List<String> names = new ArrayList<>(System.getProperties().stringPropertyNames());
      names.forEach(name -> properties.put(name, System.getProperty(name, "")));
    }

    @Override
    public void run() throws Throwable {
      step("adopt", "folder", folder, "variable", variable);
      properties.forEach(System.getProperties()::putIfAbsent);
      errand = this;
      again.run();
    }
  }
}
