package io.cufaultinj;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** Runs a main class. Unlike the kit's child, which loads the library at once, this leaves that to the test. */
final class PlainJvm {
  private final ProcessBuilder builder = new ProcessBuilder(System.getProperty("java.home") + "/bin/java");

  PlainJvm(String... options) {
    builder.command().addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
    Collections.addAll(builder.command(), options);
  }

  PlainJvm env(String name, Object value) {
    builder.environment().put(name, value.toString());
    return this;
  }

  PlainJvm under(List<String> launcher) {
    builder.command().addAll(0, launcher);
    return this;
  }

  /** Returns the output, having checked the exit status. */
  String run(int status, Class<?> main, String... args) throws Exception {
    Collections.addAll(builder.command(), "-cp", System.getProperty("java.class.path"), main.getName());
    Collections.addAll(builder.command(), args);
    Path file = Files.createTempFile("output", null);
    Process process = builder.redirectErrorStream(true).redirectOutput(file.toFile()).start();
    try {
      assertTrue(process.waitFor(5, TimeUnit.MINUTES));
      String output = new String(Files.readAllBytes(file), StandardCharsets.UTF_8);
      assertEquals(status, process.exitValue(), output);
      return output;
    } finally {
      process.destroyForcibly();
      Files.delete(file);
    }
  }

  /** Copies the jar's library into a folder, as a user who installs it would. */
  static Path installLibrary(Path folder) throws IOException {
    String arch = System.getProperty("os.arch").replace("amd64", "x86_64");
    Path library = folder.resolve("libcufaultinj.so");
    try (InputStream content = PlainJvm.class.getResourceAsStream("native/linux/" + arch + "/libcufaultinj.so")) {
      Files.copy(content, library);
    }
    return library;
  }

  /** Uses the jar through a class loader of its own, and returns that loader's FaultInjector. */
  static Class<?> anotherInjector() throws ClassNotFoundException {
    URL jar = FaultInjector.class.getProtectionDomain().getCodeSource().getLocation();
    return new URLClassLoader(new URL[] {jar}, null).loadClass(FaultInjector.class.getName());
  }
}
