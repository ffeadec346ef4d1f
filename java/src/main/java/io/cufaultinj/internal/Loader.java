package io.cufaultinj.internal;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.attribute.PosixFileAttributes;

/**
 * Loads the native library, once for each class loader. Every copy of it in a process forwards to
 * the first, so a fresh copy shares its rules with one that CUDA or another class loader loaded.
 */
final class Loader {
  private static final String LIBRARY_PROPERTY = "cufaultinj.library";
  private static final String TMPDIR_PROPERTY = "cufaultinj.tmpdir";
  private static final String FILE_NAME = "libcufaultinj.so";
  // Under this name the library knows not to look for CUPTI in its folder, which will be gone.
  private static final String COPY_NAME = "libcufaultinj-from-jar.so";
  private static final String WAY_OUT = "Name another folder with -D" + TMPDIR_PROPERTY
      + "=DIR, or an installed library with -D" + LIBRARY_PROPERTY + "=/path/to/" + FILE_NAME;

  private static final int STICKY = 01000;
  private static final int GROUP_WRITE = 020;
  private static final int OTHERS_WRITE = 02;

  // Kept, not thrown: a class whose initialiser throws gives later callers a bare NoClassDefFoundError.
  private static final Throwable FAILURE = tryLoad();

  private Loader() {}

  static void load() {
    if (FAILURE != null) {
      throw new IllegalStateException("cannot load " + FILE_NAME + ": " + FAILURE.getMessage(), FAILURE);
    }
  }

  private static Throwable tryLoad() {
    try {
      String named = System.getProperty(LIBRARY_PROPERTY);
      if (named == null) {
        loadBundled();
      } else {
        loadNamed(Paths.get(named).toAbsolutePath());
      }
      return null;
    } catch (IOException | UnsatisfiedLinkError | RuntimeException e) {
      return e;
    }
  }

  private static void loadNamed(Path library) throws IOException {
    if (!Files.isRegularFile(library)) {
      throw new IOException("-D" + LIBRARY_PROPERTY + " names " + library + ", which is not a file");
    }
    try {
      System.load(library.toString());
    } catch (UnsatisfiedLinkError e) {
      // The JVM gives each path to one class loader only.
      if (!e.getMessage().contains("another classloader")) {
        throw e;
      }
      try (InputStream content = Files.newInputStream(library)) {
        loadCopy(content);
      }
    }
  }

  private static void loadBundled() throws IOException {
    String platform = System.getProperty("os.name").replace("Linux", "linux") + "/"
        + System.getProperty("os.arch").replace("amd64", "x86_64");
    String resource = "/io/cufaultinj/native/" + platform + "/" + FILE_NAME;
    try (InputStream content = Loader.class.getResourceAsStream(resource)) {
      if (content == null) {
        throw new IOException("this jar holds none for " + platform + ". Name one with -D" + LIBRARY_PROPERTY);
      }
      loadCopy(content);
    }
  }

  private static void loadCopy(InputStream content) throws IOException {
    String chosen = System.getProperty(TMPDIR_PROPERTY);
    Path parent = Paths.get(chosen == null ? System.getProperty("java.io.tmpdir") : chosen);
    try {
      Path real = parent.toRealPath();
      // Whoever names a folder vouches for it: a container may have only world-writable volumes.
      if (chosen == null) {
        refuseSwappable(real);
      }
      loadCopyUnder(real, content);
    } catch (IOException e) {
      throw new IOException("it cannot be extracted into " + parent + " (" + e + "). " + WAY_OUT, e);
    }
  }

  private static void loadCopyUnder(Path parent, InputStream content) throws IOException {
    Path folder = Files.createTempDirectory(parent, "cufaultinj-"); // mode 0700, under an unused name
    Path copy = folder.resolve(COPY_NAME);
    try {
      Files.copy(content, copy);
      // access(X_OK) is refused on a noexec mount, whatever the file's mode.
      if (!copy.toFile().setExecutable(true) || !Files.isExecutable(copy)) {
        throw new IOException("its file system is mounted noexec");
      }
      System.load(copy.toString());
    } finally {
      // The mapping outlives the file, and nothing is left behind by a process that is killed.
      copy.toFile().delete();
      folder.toFile().delete();
    }
  }

  /** Whoever may rename a folder on the way to ours could put another library in its place. */
  private static void refuseSwappable(Path folder) throws IOException {
    for (Path step = folder; step != null; step = step.getParent()) {
      int mode = (Integer) Files.getAttribute(step, "unix:mode");
      PosixFileAttributes attributes = Files.readAttributes(step, PosixFileAttributes.class);
      boolean ownersGroup = attributes.group().getName().equals(attributes.owner().getName());
      if ((mode & STICKY) == 0 && (mode & (ownersGroup ? OTHERS_WRITE : OTHERS_WRITE | GROUP_WRITE)) != 0) {
        throw new IOException("other users may replace what is in " + step + ", which has no sticky bit");
      }
    }
  }
}
