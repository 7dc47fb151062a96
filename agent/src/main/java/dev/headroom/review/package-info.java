/** Reports, exports, check and diff. All of it reads a trace alone, in bounded memory. */
package dev.headroom.review;
