/** The way to the native library. Not an API: anything here may change in any release. */
package io.cufaultinj.internal;
