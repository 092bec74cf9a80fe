"""What any batched JAX routine needs: conversion, precision, batching, status and loops."""
