/* The platform's part of jni.h, for building for a platform other than the JDK's. All of them have 64 bits. */
#ifndef MSTENSOR_JNI_MD_H
#define MSTENSOR_JNI_MD_H

#include <stdint.h>

#ifdef _WIN32
#define JNIEXPORT __declspec(dllexport)
#else
#define JNIEXPORT __attribute__((visibility("default")))
#endif
#define JNIIMPORT
#define JNICALL

typedef int8_t jbyte;
typedef int32_t jint;
typedef int64_t jlong;

#endif
